"""What the mapper holds back, and what it takes for a list of outlinks."""

import gzip
import json
import random

import pytest
from msgspec import structs

import warcloop
from tests.support import warcs
from warcloop.analysis import combiner, serverrows
from warcloop.analysis.mapper import Mapper
from warcloop.analysis.work import AnalysisSpec, InputSplit
from warcloop.crawldb import ranking
from warcloop.crawldb.routes import Route, RouteKind


def test_servers_facts_are_sent_on_within_a_batch_once_they_pass_their_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(serverrows, "_MOST_BYTES", 50_000)
    body, packed = gzip.compress(b"Disallow: /x\n" * 2000), {"Content-Encoding": "gzip"}
    records = [
        warcs.response(f"http://h{n}.test/robots.txt", body, headers=packed) for n in range(9)
    ]
    archive = warcs.write_warc(tmp_path / "in.warc.gz", records)
    mapper = Mapper(AnalysisSpec(settings={"scope": "any"}, as_of=2e9, partitions=1))
    tags = [line.split("\t")[1] for line in mapper.map(InputSplit(str(archive)))]
    assert tags[: tags.index("attempts")] == ["servers"] * 8


def test_our_own_revisit_lists_no_outlinks_whatever_its_via_says(web, run, tmp_path):
    seed = "http://a.test/outlink:"
    web.add(seed, "<a href=/next></a>")
    web.add("/next", "<title>Next</title>")
    run.crawl(seed)
    run.crawl(recrawl_after=0)
    assert run.records("http://a.test/next", "revisit")
    again = warcloop.analyze(run.folder, seeds=[seed], output=tmp_path / "again")
    assert again.summary()["processors"] == run.snapshot.summary()["processors"]


def _site_with_shared_embeds(path, seed):
    rng = random.Random(seed)
    records = []
    for _ in range(400):
        # A few pages differ in their host, their route or their tag, and few of those sort first.
        host, hops, start, tag = (
            rng.choices(pair, (30, 1))[0]
            for pair in (("a", "b"), ("LL", "L"), ("2", "1"), ("script", "img"))
        )
        url = f"http://{host}.test/{rng.randrange(200)}"
        records.append(warcs.response(url, f"<{tag} src=//c.test/{rng.randrange(12)}></{tag}>"))
        if seed > 1:
            records.append(
                warcs.metadata(url, hopsFromSeed=hops, sourceTag=f"http://{start}.test/")
            )
    return warcs.write_warc(path, records)


@pytest.mark.parametrize(("seed", "most_bytes"), [(1, 1 << 20), (2, 1 << 20), (3, 3000)])
def test_adding_up_repeated_embeds_changes_no_row(tmp_path, monkeypatch, seed, most_bytes):
    archive = _site_with_shared_embeds(tmp_path / "in.warc.gz", seed)

    def tables(name):
        made = warcloop.analyze(archive, output=tmp_path / name, runner="inline", scope="any")
        read = [made.db.table("urls"), made.db.table("counts"), ranking.linking_domains(made.db)]
        return [made.db.engine.run(f"from {relation} order by all") for relation in read]

    monkeypatch.setattr(combiner, "MOST_BYTES", most_bytes)
    combined = tables("combined")
    monkeypatch.setattr(combiner.EmbedCombiner, "absorbs", lambda *_: False)
    assert combined == tables("plain")


@pytest.mark.parametrize(("order", "lines"), [("depth", 5), ("rank", 50)])
def test_an_embed_of_every_page_takes_few_lines_unless_pages_are_ranked(tmp_path, order, lines):
    records = [warcs.response(f"http://a.test/{n:02}", "<img src=/logo>") for n in range(50)]
    archive = warcs.write_warc(tmp_path / "in.warc.gz", records)
    settings = {"scope": "any", "order": order}
    mapper = Mapper(AnalysisSpec(settings=settings, as_of=2e9, partitions=1))
    made = (line.split("\t") for line in [*mapper.map(InputSplit(str(archive))), *mapper.finish()])
    inlinks = [json.loads(text)["inlinks"] for _, tag, text in made if tag == "links"]
    assert (len(inlinks), sum(inlinks)) == (lines, 50)


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"hops": "E"},
        {"seed": "http://0.test/"},
        {"seed": ""},
        {"source": "script/@src"},
        {"via": "http://b.test/9"},
        {"via": "http://a.test/0"},
        {"kind": RouteKind.LINK},
    ],
)
def test_only_a_later_via_of_the_same_route_is_added_up(change):
    adder = combiner.EmbedCombiner()
    *first, last = (
        Route(RouteKind.EMBED, "LE", f"http://a.test/{n}", "http://a.test/", "img/@src")
        for n in range(1, 6)
    )
    assert not any(adder.absorbs(route, "http://c.test/", 1) for route in first)
    assert adder.absorbs(structs.replace(last, **change), "http://c.test/", 1) == (not change)
