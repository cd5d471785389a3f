"""Whole crawls that are kept in S3."""

import gzip
import itertools
import os
from collections import Counter

import pytest

from tests.cluster import scenario
from tests.support.runs import Runs
from warcloop import storage
from warcloop.errors import WarcloopError
from warcloop.fetcher import files
from warcloop.folder.snapshot import Snapshot


def test_a_crawl_stops_and_resumes(small_site, remote, small_inline):
    stopped = small_site.crawl(remote, "inline", rounds=1)
    assert stopped.summary()["urls"]["queued"] > 0
    small_site.assert_same(small_site.crawl(remote, "inline"), small_inline)
    assert Counter(small_site.web.urls) == small_inline["urls"]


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


def test_a_scratch_disk_that_is_full_for_a_moment_leaves_a_whole_warc(web, remote, monkeypatch):
    real, calls = files._write_all, itertools.count()

    def full_once(descriptor, data):
        if next(calls) == 20:
            os.write(descriptor, data[:99])
            raise OSError(28, "No space left on device")
        return real(descriptor, data)

    monkeypatch.setattr(files, "_write_all", full_once)
    run, wanted = Runs(web, remote), [f"http://h{n}.test/" for n in range(40)]
    with pytest.raises(WarcloopError, match="No space left"):
        run.fetch(*wanted, runner="inline")
    (kept,) = run.snapshot.warcs()
    assert gzip.decompress(storage.read_bytes(kept.uri)).count(b"WARC-Type: metadata") == 19
    rows = run.fetch(*wanted, runner="inline")
    assert {rows[url]["state"] for url in wanted} == {"fetched"}
