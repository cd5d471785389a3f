"""Whole crawls that are kept in S3."""

import gzip
import os
import threading
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

import warcloop
from tests.cluster import scenario
from tests.support import warcs
from tests.support.runs import Runs, tables
from warcloop import storage
from warcloop.cli import closing
from warcloop.crawldb import store
from warcloop.errors import WarcloopError
from warcloop.fetcher import files
from warcloop.folder import snapshot
from warcloop.folder.snapshot import Snapshot


@pytest.mark.long
def test_a_crawl_stops_and_resumes(small_site, remote, small_inline):
    stopped = small_site.crawl(remote, "inline", rounds=1)
    assert stopped.summary()["urls"]["queued"] > 0
    small_site.assert_same(small_site.crawl(remote, "inline"), small_inline)
    assert Counter(small_site.web.urls) == small_inline["urls"]


@pytest.mark.long
def test_a_failed_upload_is_named_and_leaves_the_last_round_whole(
    small_site, aws, remote, small_inline
):
    first = small_site.crawl(remote, "inline", rounds=1)
    tables, warcs = scenario.tables(first), first.warcs()

    # A task's WARC, then its move into place, then a table.
    for name in (".warc.gz.open", "/warcs/", "/tables/"):
        aws.fault = lambda call, name=name: call.method == "PUT" and name in call.path and "deny"
        with pytest.raises(WarcloopError, match=f"^cannot write {remote}.*{name}.*AccessDenied"):
            small_site.crawl(remote, "inline")
        after = Snapshot(remote)
        assert scenario.tables(after) == tables
        assert after.warcs()[: len(warcs)] == warcs
        assert all(storage.size(uri) == size for uri, size in after.warcs())

    aws.fault = lambda call: None
    small_site.assert_same(small_site.crawl(remote, "inline"), small_inline)


@pytest.mark.long
def test_large_tables_are_read_where_they_lie(remote, aws, tmp_path, monkeypatch):
    page = "".join(f"<a href=/{os.urandom(30).hex()}></a>" for _ in range(30_000))
    files = [
        warcs.write_warc(tmp_path / f"{n}.warc.gz", [warcs.response("http://a.test/", body)])
        for n, body in enumerate((page, "<a href=/more>"))
    ]
    settings = {"as_of": warcs.DATE, "runner": "inline"}
    expected = tables(warcloop.analyze(files, output=tmp_path / "local", **settings))
    monkeypatch.setattr(store, "MOST_COPIED", 0)
    monkeypatch.setattr(snapshot, "MOST_REPORTED", 1000)

    warcloop.analyze(files[0], output=remote, **settings)
    done = warcloop.analyze(files[1], output=remote, add=True, **settings)

    assert not storage.exists(f"{remote}/report.html")
    assert list(closing.lines(done, "DIR"))[1:] == ["Next: warcloop status DIR"]
    assert tables(done) == expected
    assert [
        path for path in Path(done.db.engine.folder).iterdir() if path.read_bytes()[:4] == b"PAR1"
    ] == []


def test_warcs_are_moved_several_at_a_time(remote, aws):
    targets = {f"{remote}/work/{n}": f"{remote}/warcs/{n}" for n in range(4)}
    for uri in targets:
        storage.write_bytes(uri, b"data")
    together = threading.Barrier(4)
    aws.fault = lambda call: call.method == "PUT" and together.wait(30) and None
    storage.move_all(targets)
    assert [uri for uri, _ in storage.walk(remote)] == list(targets.values())
    assert not together.broken


@pytest.mark.long
def test_a_scratch_disk_that_is_full_for_a_moment_leaves_a_whole_warc(web, remote, monkeypatch):
    writes = []

    def full_once(descriptor, data):
        writes.append(bytes(data))
        if len(writes) == 2:
            os.write(descriptor, data[:99])
            raise OSError(28, "No space left on device")
        return os.write(descriptor, data)

    monkeypatch.setattr(files, "os", SimpleNamespace(**vars(os) | {"write": full_once}))
    run, wanted = Runs(web, remote), [f"http://h{n}.test/" for n in range(40)]
    with pytest.raises(WarcloopError, match="No space left"):
        run.fetch(*wanted, runner="inline")
    (kept,) = run.snapshot.warcs()
    assert storage.read_bytes(kept.uri) == writes[0]
    assert b"WARC-Type: metadata" in gzip.decompress(writes[0])
    rows = run.fetch(*wanted, runner="inline")
    assert {rows[url]["state"] for url in wanted} == {"fetched"}
