"""A folder of each released format opens whole, and its crawl carries on.

The folders are never written again. Each is two rounds of the site below, which left one URL
failed and one queued. expected.json is what it exported then. Format 2's crawl also ranked its
domains, and kept text, links, a cookie and a column of its seed file.
"""

import json
import shutil
from pathlib import Path

from tests.support.runs import cli, in_state, tables, warcio_check
from warcloop.folder import manifest

HERE = Path(__file__).parent


def site(web):
    web.add("/robots.txt", "User-agent: *\nDisallow: /private")
    web.add("http://a.test/", "<a href=/1></a><a href=/private></a><a href=//far.test/></a>")
    web.add("http://a.test/1", "<a href=/2>", headers={"ETag": '"one"'})
    web.add("http://b.test/", "<img src=/down.png>")


def whole(snapshot):
    emitted = {name: list(snapshot.rows(name)) for name in ("pages", "links")}
    return json.loads(json.dumps(tables(snapshot) | emitted, default=str))


def carries_on(web, run):
    site(web)
    rows = run.crawl()
    asked = {url for url in web.urls if not url.endswith("robots.txt")}
    assert asked == {"http://a.test/2", "http://b.test/down.png"}
    assert len(in_state(rows, "fetched")) == 5
    run.crawl(recrawl_after=0, depth=9)
    assert web.hits("http://a.test/1")[0].headers["If-None-Match"] == '"one"'
    warcio_check(run.folder)


def test_the_present_format_has_a_folder():
    assert (HERE / str(manifest.FORMAT) / "folder").is_dir()


def test_format_1(web, run):
    shutil.copytree(HERE / "1/folder", run.folder)
    found = tables(run.snapshot)
    assert len(found.pop("captures")) == len(run.records(type="response"))
    assert [row.pop("seed") for row in found["urls"]][:2] == ["http://a.test/"] * 2
    assert found == json.loads((HERE / "1/expected.json").read_text())
    carries_on(web, run)


def test_format_2(web, run):
    shutil.copytree(HERE / "2/folder", run.folder)
    assert whole(run.snapshot) == json.loads((HERE / "2/expected.json").read_text())
    cli("verify", run.folder)
    carries_on(web, run)
    assert web.hits("http://b.test/down.png")[0].headers["Cookie"] == "lang=en"
