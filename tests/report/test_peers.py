"""Webrecorder's tools read what we export."""

import fcntl
import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import warcloop
from tests.support.browser import browser_page
from tests.support.corpus import corpus_path
from warcloop.folder.snapshot import Snapshot

pytestmark = [pytest.mark.peers, pytest.mark.timeout(600)]

# pywb needs pkg_resources, which later setuptools lack.
TOOLS = ["cdxj-indexer==1.5.0", "wacz==0.6.0", "pywb==2.10.0", "setuptools<81"]
HOME = Path(__file__).parents[2] / "build" / "replay-tools"


@pytest.fixture(scope="session")
def tools():
    """Their pins would fight with ours, so they get an environment of their own."""
    HOME.mkdir(parents=True, exist_ok=True)
    with (HOME / "installed").open("a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        stamp.seek(0)
        if stamp.read() != " ".join(TOOLS):
            subprocess.run([sys.executable, "-m", "venv", "--clear", HOME / "venv"], check=True)
            pip = [HOME / "venv/bin/pip", "install", "-q", "--no-compile"]
            subprocess.run([*pip, *TOOLS], check=True)
            stamp.truncate(0)
            stamp.write(" ".join(TOOLS))
    return HOME / "venv/bin"


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def compared(index):
    names = ("url", "status", "offset", "length", "filename")
    lines = (line.split(" ", 2) for line in index.splitlines())
    return [(key, stamp, *map(json.loads(text).get, names)) for key, stamp, text in lines]


def test_our_index_agrees_with_cdxj_indexer(run, tools, sample, troubled):
    for folder in (sample, troubled):
        snapshot = Snapshot(folder)
        files = [entry.uri for entry in (*snapshot.archives(), *snapshot.warcs())]
        theirs = compared(output_of(tools / "cdxj-indexer", "--sort", *files))
        assert len(theirs) > 10 and compared(run("export", folder, "cdxj").out) == theirs


def test_our_index_agrees_on_other_crawlers_files(run, tools, tmp_path):
    names = "heritrix1-plain.arc heritrix1.arc.gz heritrix3-plain.warc heritrix3-revisits.warc.gz"
    names += " webrecorder5-revisits.warc wget119-angle-uris.warc.gz commoncrawl-2024.warc.gz"
    files = [corpus_path(f"warc/{name}") for name in names.split()]
    warcloop.analyze(files, output=tmp_path, runner="inline")
    theirs = compared(output_of(tools / "cdxj-indexer", "--sort", *files))
    assert len(theirs) > 200 and compared(run("export", tmp_path, "cdxj").out) == theirs


def test_wacz_validate_passes_our_packages(run, tools, sample, troubled, tmp_path):
    run("export", sample, "wacz", "-o", tmp_path / "file.wacz")
    piped = [sys.executable, "-m", "warcloop", "export", troubled, "wacz"]
    (tmp_path / "pipe.wacz").write_bytes(subprocess.check_output(piped))
    for name in ("file.wacz", "pipe.wacz"):
        assert "succeeded" in output_of(tools / "wacz", "validate", "-f", tmp_path / name)


@contextmanager
def wayback(tools, root):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen(
        [tools / "wayback", "-b", "127.0.0.1", "-p", str(port)], cwd=root
    ) as pywb:
        try:
            while True:
                assert pywb.poll() is None
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            pywb.kill()


def test_pywb_replays_the_sample_site_with_nothing_missing(run, tools, sample, tmp_path):
    run("export", sample, "wacz", "-o", tmp_path / "site.wacz")
    (tmp_path / "config.yaml").write_text("framed_replay: false\n")
    output_of(tools / "wb-manager", "init", "site", cwd=tmp_path)
    output_of(tools / "wb-manager", "add", "--unpack-wacz", "site", "site.wacz", cwd=tmp_path)
    rows = [row for row in Snapshot(sample).urls() if row["status"] in (200, 301)]
    pages = [row["url"] for row in rows if row["media_type"] in ("text/html", None)]
    answers, failed = {}, []
    with wayback(tools, tmp_path) as address, browser_page() as page:
        page.on("response", lambda response: answers.update({response.url: response.status}))
        page.on("requestfailed", lambda request: failed.append((request.url, request.failure)))
        for url in pages:
            # A CSS background may come after `load`, and the next page would abort it.
            page.goto(f"{address}/site/{url}", wait_until="networkidle")
            assert page.locator("h1").inner_text()
            assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    answers.pop(f"{address}/favicon.ico", None)  # The browser asks pywb for pywb's own.
    assert not failed and not {url: code for url, code in answers.items() if code >= 400}
    assert len(pages) > 8
    for embed in ("site.css", "colours.css", "waves.svg", "coast.svg"):
        assert any(url.endswith(f"/http://static.test/{embed}") for url in answers)
