"""A round writes only what changed, and the manifest does not grow with the data."""

import math
import os
import random

import duckdb
import pytest

import warcloop
from tests.support import warcs
from warcloop.crawldb import store
from warcloop.crawldb.engine import Engine
from warcloop.crawldb.schema import Part, ServerRow, ShortTrailerRow
from warcloop.crawldb.servers import ServerFacts
from warcloop.report import page


def test_a_round_leaves_a_large_base_alone(web, run, tmp_path):
    links = "".join(f"<a href=//far{n % 50}.test/{n}></a>" for n in range(20_000))
    archive = warcs.write_warc(tmp_path / "in.warc.gz", [warcs.response("http://old.test/", links)])
    web.add("http://a.test/", "<a href=//far7.test/7>")
    run.crawl("http://a.test/", archives=archive, rounds=0)
    (base,) = run.folder.glob("tables/*-urls-*")
    rows = run.crawl()
    (delta,) = set(run.folder.glob("tables/*-urls-*")) - {base}
    assert len(duckdb.read_parquet(str(delta))) == 3
    assert rows["http://far7.test/7"]["inlinks"] == 2
    assert sum(run.snapshot.summary()["urls"].values()) == len(rows) == 20_003


def test_deltas_replace_by_key_and_stay_few(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "SMALL", 2)
    rng, expected, folder = random.Random(3), {}, tmp_path / "odd [name] *"
    db = store.PartWriter(str(folder), Part(0), "")
    for turn in range(40):
        origins = {f"http://{rng.randrange(300)}.test": turn for _ in range(rng.choice([1, 3, 30]))}
        rows = [ServerRow(origin, 0, ServerFacts(), failed_tries=turn) for origin in origins]
        db.add("servers", f"from {db.engine.load(ServerRow, rows)}", len(rows))
        expected |= origins
        assert len(db.part.tables["servers"]) <= 1 + math.log2(len(expected))
    db.publish()
    assert {path.name for path in folder.iterdir()} == set(db.part.files())
    stored = store.CrawlDb(str(folder), [db.part])
    found = stored.engine.run(f"select origin, failed_tries from {stored.table('servers')}")
    assert sorted(found) == sorted(expected.items())


@pytest.mark.parametrize("first", [range(3), range(-1, 2)])
def test_a_large_delta_drops_a_small_base_only_if_it_has_all_its_keys(tmp_path, monkeypatch, first):
    monkeypatch.setattr(store, "SMALL", 5)
    db, expected = store.PartWriter(str(tmp_path), Part(0), ""), {}
    for turn, numbers in enumerate([first, range(20)]):
        rows = [ServerRow(f"http://{n}.test", 0, ServerFacts(), failed_tries=turn) for n in numbers]
        db.add_unknown("servers", f"from {db.engine.load(ServerRow, rows)}")
        expected |= {row.origin: turn for row in rows}
    found = db.engine.run(f"select origin, failed_tries from {db.table('servers')}")
    assert (sorted(found), len(db.part.tables["servers"])) == (sorted(expected.items()), 1)


def test_the_rows_of_a_table_without_a_key_add_up_as_it_grows(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "SMALL", 5)
    db = store.PartWriter(str(tmp_path), Part(0), "")
    for count in (3, 20):
        rows = [ShortTrailerRow(f"{n}.warc", 1) for n in range(count)]
        db.add_unknown("short_trailers", f"from {db.engine.load(ShortTrailerRow, rows)}")
    assert len(db.engine.run(f"from {db.table('short_trailers')}")) == 23


def test_a_recycled_engine_leaves_the_next_one_no_table_and_no_file(tmp_path):
    first = Engine(str(tmp_path))
    first.create("found", f"from {first.load(ServerRow, [ServerRow('a', 0, ServerFacts())])}")
    database = first.connection
    first.recycle()
    assert not list(tmp_path.iterdir())
    with Engine(str(tmp_path)) as second:
        assert second.connection is database
        assert not second.run("show tables")
        assert second.run("select current_setting('temp_directory')") == [(second.folder,)]


def test_damage_goes_to_a_table(tmp_path):
    one = warcs.response("http://a.test/")
    (tmp_path / "in.warc").write_bytes((warcs.warc_bytes([one]) + b"rubbish") * 3000)
    found = warcloop.analyze(tmp_path / "in.warc", output=tmp_path / "out")
    assert len(found.summary()["damaged"]) == 3000
    assert (tmp_path / "out/warcloop.json").stat().st_size < 10_000


def test_a_report_needs_no_temporary_folder_that_a_kill_would_leave(web, run):
    web.add("http://a.test/", "<a href=/next>")
    run.crawl("http://a.test/")
    snapshot = run.snapshot
    assert "a.test" in page.render(snapshot, None).decode()
    assert not os.path.exists(snapshot.db.engine.folder)
