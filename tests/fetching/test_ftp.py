"""FTP and SFTP, against other people's servers."""

import gzip
import json
import os
import random
import select
import socket
from itertools import pairwise

import pytest

import warcloop
from tests.support.runs import cli, in_state, tables, warcio_check, warcs
from tests.support.servers import PASSWORD, USER, ftp_server, sftp_server
from warcloop.errors import UsageError
from warcloop.fetcher.addresses import Endpoint

FILES = {
    "robots.txt": b"User-agent: *\nDisallow: /private/\n",
    "pub/a.txt": b"one\r\ntwo\n",
    "pub/empty": b"",
    "pub/ two  words #1?;type=a 100%é.bin": bytes(range(256)),
    "pub/deep/large.bin": random.Random(1).randbytes(600_000),
    "pub/page.html": b"<a href=gone.txt></a><a href=deep></a><a href=/private></a>",
    "private/b.txt": b"b",
}
ODD = "pub/%20two%20%20words%20%231%3F%3Btype=a%20100%25%C3%A9.bin"


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("FTP_PASSWORD", PASSWORD)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name, data in FILES.items():
        (tmp_path / "root" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "root" / name).write_bytes(data)
    return tmp_path / "root"


def at(server, host="f.test"):
    return [f"{host}=127.0.0.1:{server.port}"]


def login(server, **more):
    return [{"server": server, "user": USER, "password": "env:FTP_PASSWORD", **more}]


def check_whole_tree(run, rows, site):
    stored = {record.url.removeprefix(site): record for record in run.records(type="resource")}
    files = {name: data for name, data in FILES.items() if "private" not in name}
    files[ODD] = files.pop(list(FILES)[3])
    assert set(stored) == {"", "pub/", "pub/deep/", *files}
    assert {name: stored[name].block for name in files} == files
    assert stored["pub/page.html"].header["Content-Type"] == "text/html"
    assert stored["pub/a.txt"].header["WARC-IP-Address"] == "127.0.0.1"
    assert rows[site + "pub/gone.txt"]["status"] == 404
    assert rows[site + "pub/deep"]["status"] == rows[site + "private"]["status"] == 301
    assert in_state(rows, "disallowed") == {site + "private/"}
    assert not in_state(rows, "failed") and not run.snapshot.summary()["limits"]


def holds_password(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    data = [gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes() for p in files]
    return any(PASSWORD.encode() in each for each in data)


@pytest.mark.long
def test_a_tree_is_crawled_and_recrawled_and_follows_from_its_warcs(run, root, tmp_path):
    # The shortest of hosts, whose URL is shorter than any of HTTP's.
    with ftp_server(root) as server:
        rows = run.crawl("ftp://f/", resolve=at(server, "f"), delay=0.03)
        check_whole_tree(run, rows, "ftp://f:21/")
        starts = [when for when, line in server.commands if line in ("LIST", "RETR a.txt")]
        assert len(starts) == 4 and all(b - a >= 0.03 for a, b in pairwise(starts))
        again = warcloop.analyze(warcs(run.folder), seeds="ftp://f/", output=tmp_path / "again")
        assert tables(again)["urls"] == tables(run.snapshot)["urls"]

        before = (root / "pub").stat()
        (root / "pub/a.txt").unlink()
        # The root's listing shows this time to the minute.
        os.utime(root / "pub", ns=(before.st_atime_ns, before.st_mtime_ns))
        rows = run.crawl(resolve=at(server, "f"), recrawl_after=0)
    gone = rows["ftp://f:21/pub/a.txt"]
    assert (gone["status"], gone["reason"]) == (404, "FTP 550")
    assert [r.block for r in run.records("ftp://f:21/pub/deep/large.bin", "revisit")] == [b""]
    warcio_check(run.folder)
    cli("verify", run.folder)
    changes = map(json.loads, cli("export", run.folder, "changes").stdout.splitlines())
    assert {row["url"]: row["change"] for row in changes} == {
        "ftp://f:21/pub/": "changed",
        "ftp://f:21/pub/a.txt": "gone",
    }


@pytest.mark.long
def test_a_link_in_a_scheme_that_is_off_is_a_gap_until_it_is_on(web, run, root):
    web.add("http://f.test/", "<a href=ftp://u:secret@F.test/pub/a.txt></a><a href=sftp://b.test>")
    rows = run.crawl("http://f.test/")
    assert rows["ftp://f.test/pub/a.txt"]["reason"] == "scheme: ftp is off"
    assert rows["sftp://b.test/"]["state"] == "out_of_scope"
    assert run.snapshot.gaps().counts()["scheme"] == 1  # The other is out of scope anyway.
    assert "--schemes http,https,ftp" in cli("status", run.folder).stdout
    with ftp_server(root) as server:
        resolve = f"--resolve=f.test=127.0.0.1:{server.port}"
        cli("crawl", *run.flags(), resolve, "--schemes", "http,https,ftp")
    assert run.records("ftp://f.test/pub/a.txt", "resource")
    assert run.snapshot.gaps().counts()["scheme"] == 0


def test_robots_txt_cannot_redirect_to_ftp(web, run, root):
    web.add("http://a.test/robots.txt", status=302, headers={"Location": "ftp://f.test/robots.txt"})
    web.add("http://a.test/")
    with ftp_server(root) as server:
        rows = run.fetch("http://a.test/", resolve=[web.resolve, *at(server)])
    assert rows["http://a.test/"]["state"] == "fetched" and not server.commands


def test_a_password_is_tried_three_times_and_stored_nowhere(run, root, monkeypatch):
    (root / "pub/a.txt").write_text(f"it is {PASSWORD}")
    seeds = "ftp://f.test/pub/a.txt", "ftp://f.test/pub/empty"
    with ftp_server(root, anonymous=False) as server:
        monkeypatch.setenv("FTP_PASSWORD", "wrong")
        rows = run.crawl(*seeds, resolve=at(server), credential=login("ftp://f.test"))
        assert "530; check the [[credential]]" in rows[seeds[0]]["reason"]
        assert sum(line == "PASS wrong" for _, line in server.commands) == 3
        monkeypatch.setenv("FTP_PASSWORD", PASSWORD)
        rows = run.crawl(resolve=at(server))
    assert in_state(rows, "fetched") == set(seeds)
    assert run.records(seeds[0], "resource")[0].block == b"it is " + b"*" * len(PASSWORD)
    assert not holds_password(run.folder)


def no_epsv(handler, _line):
    handler.respond("500 Not understood.")


def test_the_data_comes_from_the_vetted_address_whatever_the_server_names(run, root):
    with socket.create_server(("127.0.0.2", 0)) as other:
        other.setblocking(False)
        ports = [other.getsockname()[1]]
        named = {"masquerade_address": "127.0.0.2", "passive_ports": ports, "ftp_EPSV": no_epsv}
        with ftp_server(root, **named) as server:
            url = f"ftp://127.0.0.1:{server.port}/pub/a.txt"
            run.fetch(url)
        with pytest.raises(BlockingIOError):
            other.accept()
    assert "PASV" in [line for _, line in server.commands]
    assert run.records(url, "resource")[0].block == FILES["pub/a.txt"]


def test_a_data_port_is_at_the_same_address_and_not_privileged():
    vetted = Endpoint("192.0.2.1", 21)
    named = [vetted, ("192.0.2.1", 1024), ("192.0.2.1", 1023), ("192.0.2.2", 1024)]
    assert [Endpoint(*each).belongs_to(vetted) for each in named] == [True, True, False, False]


def test_a_proxy_is_asked_for_the_vetted_address_alone(web, run, root):
    def tunnel(hit):
        asked.append(target := hit.raw.split()[1].decode().split(":"))
        with socket.create_connection(("127.0.0.1", int(target[1]))) as far:
            hit.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            ends = {hit.socket: far, far: hit.socket}
            while data := (end := select.select(list(ends), [], [])[0][0]).recv(1 << 16):
                ends[end].sendall(data)
        hit.close()

    asked, web.fallback = [], tunnel
    with (
        ftp_server(root, masquerade_address="127.0.0.2", ftp_EPSV=no_epsv) as server,
        sftp_server(root) as secure,
    ):
        rows = run.fetch(
            *(urls := {"ftp://f.test/pub/a.txt", "sftp://s.test/pub/a.txt"}),
            resolve=at(server) + at(secure, "s.test"),
            proxy=f"http://{web.endpoint}",
            credential=login("sftp://s.test", host_keys=[secure.fingerprint]),
        )
    assert in_state(rows, "fetched") == urls
    assert len(asked) >= 4 and {address for address, _ in asked} == {"127.0.0.1"}


def test_a_private_server_that_was_not_typed_is_refused(web, run, root):
    with ftp_server(root) as server:
        url = f"ftp://127.0.0.1:{server.port}/pub/a.txt"
        web.add("http://a.test/", f"<img src={url}>")
        rows = run.crawl("http://a.test/", schemes=["http", "ftp"])
    assert rows[url]["state"] == "refused" and not server.commands


def test_limits_cut_a_file_and_a_silent_server_stalls_no_other(run, root):
    (root / "robots.txt").unlink()
    with ftp_server(root) as server, ftp_server(root, ftp_EPSV=lambda *_: None) as silent:
        urls = "ftp://f.test/pub/deep/large.bin", "ftp://silent.test/"
        resolve = at(server) + at(silent, "silent.test")
        rows = run.fetch(*urls, resolve=resolve, max_size=300_000, timeout=1)
    (record,) = run.records(urls[0], "resource")
    assert record.block == FILES["pub/deep/large.bin"][:300_000]
    assert record.header["WARC-Truncated"] == "length"
    assert rows[urls[1]]["reason"] == "robots.txt unavailable: timeout"


def test_a_file_that_breaks_off_is_tried_again_and_is_no_capture(run, root):
    def longer(handler, _path):
        handler.respond("213 999")

    url = "ftp://f.test/pub/a.txt"
    with ftp_server(root, ftp_SIZE=longer) as server:
        rows = run.fetch(url, resolve=at(server), robots={"policy": "ignore"})
    assert rows[url]["state"] == "failed"
    assert [r.header["WARC-Truncated"] for r in run.records(url, "resource")] == ["disconnect"] * 3


def test_sftp_takes_a_tree_from_a_server_whose_key_is_given(run, root):
    with sftp_server(root) as server:
        credential = login("sftp://f.test", host_keys=[server.fingerprint])
        rows = run.crawl("sftp://F.test:22", resolve=at(server), credential=credential)
    check_whole_tree(run, rows, "sftp://f.test/")
    assert not holds_password(run.folder)


def test_sftp_sends_no_password_until_the_key_is_known(run, root, tmp_path):
    with sftp_server(root) as server:
        url, origin = (f"sftp://127.0.0.1:{server.port}{path}" for path in ("/pub/a.txt", ""))

        def reason(**settings):
            return run.crawl(url, **settings)[url]["reason"]

        assert "SFTP needs a [[credential]]" in reason()
        assert server.fingerprint in reason(
            credential=login(origin, host_keys=["SHA256:" + "A" * 43])
        )
        assert "not in ~/.ssh/known_hosts" in reason(credential=login(origin))
        assert not server.passwords
        (tmp_path / ".ssh").mkdir()
        (tmp_path / ".ssh/known_hosts").write_text(f"[127.0.0.1]:{server.port} {server.public_key}")
        assert reason() == "captured"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"schemes": "http,gopher"}, "gopher"),
        ({"schemes": []}, "at least one"),
        ({"whois": "whois://w.test/"}, "HOST"),
        ({"credential": login("ftp://f.test", kind="digest")}, "kind"),
        ({"credential": login("ftp://f.test", host_keys=["a"])}, "sftp://"),
        ({"credential": login("sftp://f.test", host_keys=["MD5:00"])}, "ssh-keygen"),
    ],
)
def test_bad_settings_are_refused(run, settings, message):
    with pytest.raises(UsageError, match=message):
        run.crawl("http://a.test/", **settings)
