"""What the mapper holds back, and what it takes for a list of outlinks."""

import gzip

import warcloop
from tests.support import warcs
from warcloop.analysis import serverrows
from warcloop.analysis.mapper import Mapper
from warcloop.analysis.work import AnalysisSpec, InputSplit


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
