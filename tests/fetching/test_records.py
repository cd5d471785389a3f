"""What a fetch writes."""

import gzip
import random

import pytest
from warcio.archiveiterator import ArchiveIterator

from tests.support import warcs as built
from tests.support.runs import warcio_check, warcs

URL = "http://a.test/"


def sends(raw):
    return lambda hit: (hit.write(raw), hit.close())


def test_a_fetch_is_three_records_with_one_date_and_the_bytes_of_the_wire(web, run):
    raw = b"HTTP/1.1 200 Fine\r\nx-ODD:   spaced \r\nX-Odd: \xe9\r\nContent-Length: 1\r\n\r\nx"
    web.add(URL, sends(raw))
    run.fetch(URL)
    response, request, metadata = run.records(URL)
    assert [r.type for r in (response, request, metadata)] == ["response", "request", "metadata"]
    assert response.block == raw
    assert request.block == web.hits(URL)[0].raw
    assert len({r.header["WARC-Date"] for r in (response, request, metadata)}) == 1
    for record in (request, metadata):
        assert record.header["WARC-Concurrent-To"] == response.header["WARC-Record-ID"]
    assert response.header["WARC-IP-Address"] == "127.0.0.1"
    assert response.header.protocol == "WARC/1.1"
    assert "fetchTimeMs" in metadata.fields
    assert run.records()[0].type == "warcinfo"
    warcio_check(run.folder)


def test_the_payload_digest_leaves_out_chunk_framing(web, run):
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    bodies = {"/1": b"2\r\nab\r\n0\r\n\r\n", "/2": b"1;x=y\r\na\r\n1\r\nb\r\n0\r\nT: v\r\n\r\n"}
    for path, body in bodies.items():
        web.add(path, sends(head + body))
    run.fetch(*(f"http://a.test{path}" for path in bodies))
    found = [run.records(f"http://a.test{path}", "response")[0] for path in bodies]
    assert [r.block for r in found] == [head + body for body in bodies.values()]
    assert {r.header["WARC-Payload-Digest"] for r in found} == {built.digest(b"ab")}
    assert len({r.header["WARC-Block-Digest"] for r in found}) == 2


@pytest.mark.parametrize("ending", [b"", b"junk"])
def test_compression_is_asked_for_and_kept_even_where_it_is_imperfect(web, run, ending):
    body = gzip.compress(b"<a href=/next>") + ending
    web.add(URL, body, headers={"Content-Encoding": "gzip"})
    rows = run.crawl(URL)
    assert "gzip" in web.hits(URL)[0].headers["Accept-Encoding"]
    assert run.records(URL, "response")[0].block.endswith(body)
    assert rows[URL]["digest"] == built.digest(body)
    assert rows[URL + "next"]["state"] == "fetched"
    assert run.server("a.test")["failures"] == {}


@pytest.mark.long
@pytest.mark.parametrize("level", [0, 1, 2, 3, 9])
def test_a_body_too_large_for_memory_is_one_sound_record_at_any_level(web, run, level):
    body = random.Random(1).randbytes(1 << 20) * 5
    web.add("/big.pdf", body)
    run.fetch(URL + "big.pdf", compression=level)
    assert run.records(URL + "big.pdf", "response")[0].block.endswith(b"\r\n\r\n" + body)
    warcio_check(run.folder)


@pytest.mark.parametrize(("level", "is_stored"), [(3, True), (9, False)])
def test_only_the_default_level_leaves_a_compressed_body_as_it_is(web, run, level, is_stored):
    body = gzip.compress(b"<p>words" * 2000, compresslevel=0)
    web.add(URL, body, headers={"Content-Encoding": "gzip"})
    run.fetch(URL, compression=level)
    assert (body in warcs(run.folder)[0].read_bytes()) == is_stored
    assert run.records(URL, "response")[0].block.endswith(body)
    warcio_check(run.folder)


def test_files_are_cut_between_visits_and_each_opens_with_warcinfo(web, run):
    rows = run.fetch(*(f"{URL}{n}" for n in range(9)), warc_size=4000)
    assert len(warcs(run.folder)) > 2
    kinds = "".join(record.type[2] for record in run.records())  # r, then s q t.
    assert kinds.replace("sqt", "") == "r" * len(warcs(run.folder))
    assert {row["warc"] for row in rows.values()} == {path.name for path in warcs(run.folder)}


def test_a_connection_is_kept_alive(tls_web, tls_run):
    tls_run.fetch(*(f"https://a.test/{n}" for n in range(5)))
    assert len(tls_web.log) == 6
    assert len({hit.connection for hit in tls_web.log}) == 1


@pytest.mark.long
def test_headers_follow_the_site_and_the_referrer_is_a_browsers(tls_web, tls_run):
    page = "https://a.test/secret/page"
    tls_web.add(page, "<img src=i.png><img src=//b.test/i.png><img src=http://c.test/i.png>")
    site = {"match": "b.test", "user_agent": "other/1", "headers": {"accept": "", "X-B": "b"}}
    tls_run.crawl(page, site=[site], headers={"From": "us"}, contact="https://us.test/")
    own, other, plain = (
        tls_web.hits(url)[0].headers
        for url in ("https://a.test/secret/i.png", "https://b.test/i.png", "http://c.test/i.png")
    )
    assert (own["Referer"], other["Referer"], plain["Referer"]) == (page, "https://a.test/", None)
    assert own["User-Agent"].startswith("warcloop/")
    assert other["User-Agent"] == "other/1 (+https://us.test/)"
    assert (own["From"], own["X-B"], other["X-B"], other["Accept"]) == ("us", None, "b", None)
    for hit in tls_web.log:
        assert tls_run.records(hit.url, "request")[0].block == hit.raw


def test_each_row_points_at_its_own_record_when_many_replies_come_at_once(web, run):
    rng = random.Random(1)
    bodies = {f"http://h{n}.test/": rng.randbytes(rng.choice([9, 9000])) for n in range(60)}
    bodies["http://h30.test/"] = rng.randbytes(1 << 20) * 5
    for url, body in bodies.items():
        web.add(url, body)
    rows = run.fetch(*bodies, warc_size=30_000)
    files = {path.name: path for path in warcs(run.folder)}
    for url, body in bodies.items():
        with files[rows[url]["warc"]].open("rb") as stream:
            stream.seek(rows[url]["offset"])
            assert next(ArchiveIterator(stream)).content_stream().read() == body
    assert len(run.records(type="response")) == len(web.log) == 120


@pytest.mark.parametrize("delay", [0, 0.2])
def test_a_reply_is_on_disk_before_its_host_is_asked_again(web, run, delay):
    on_disk = []

    def look(hit):
        on_disk.extend(path.read_bytes() for path in run.folder.glob("**/*.open"))
        hit.respond("second body")

    web.add("/1", "first body")
    web.add("/2", look)
    run.fetch(URL + "1", URL + "2", compression=0, delay=delay)
    assert b"first body" in b"".join(on_disk)
