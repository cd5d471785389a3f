"""Builders of WARC bytes. They share no code with warcloop, so they can check it."""

import base64
import hashlib
import itertools
import uuid
from gzip import compress
from http.client import responses
from pathlib import Path

DATE = "2024-05-01T12:00:00Z"
_serial = itertools.count(1)


def new_id():
    return f"<urn:uuid:{uuid.UUID(int=next(_serial))}>"


def digest(data):
    return "sha1:" + base64.b32encode(hashlib.sha1(data).digest()).decode()


def _bytes(text):
    return text.encode() if isinstance(text, str) else text


def _lines(pairs):
    pairs = pairs.items() if isinstance(pairs, dict) else pairs
    return "".join(f"{name}: {value}\r\n" for name, value in pairs).encode()


def record(type, url=None, block=b"", *, date=DATE, content_type=None, fields=None, version="1.1"):
    """Any record. `fields` adds to or replaces the WARC fields; a value of None removes one."""
    block = _bytes(block)
    named = {
        "WARC-Type": type,
        "WARC-Record-ID": new_id(),
        "WARC-Date": date,
        "WARC-Target-URI": url,
        "Content-Type": content_type,
        "Content-Length": len(block),
        **(fields or {}),
    }
    head = _lines({name: value for name, value in named.items() if value is not None})
    return f"WARC/{version}\r\n".encode() + head + b"\r\n" + block + b"\r\n\r\n"


def http_response(body=b"", status=200, headers=None):
    """`headers` is a dict or pairs. The type is HTML and the length is right unless they say."""
    body = _bytes(body)
    pairs = list(headers.items() if isinstance(headers, dict) else headers or ())
    given = {name.lower() for name, _ in pairs}
    if "content-type" not in given:
        pairs.append(("Content-Type", "text/html"))
    if not given & {"content-length", "transfer-encoding"}:
        pairs.append(("Content-Length", len(body)))
    line = f"HTTP/1.1 {status} {responses.get(status, 'Status')}\r\n".encode()
    return line + _lines(pair for pair in pairs if pair[1] is not None) + b"\r\n" + body


def response(url, body=b"", *, status=200, headers=None, date=DATE, fields=None):
    return record(
        "response",
        url,
        http_response(body, status, headers),
        date=date,
        content_type="application/http; msgtype=response",
        fields={"WARC-Payload-Digest": digest(_bytes(body)), **(fields or {})},
    )


def revisit(url, body=b"", *, status=200, headers=None, date=DATE, fields=None):
    """Says that the payload was `body` again; with status 304, that it was not modified."""
    profile = "server-not-modified" if status == 304 else "identical-payload-digest"
    return record(
        "revisit",
        url,
        http_response(b"", status, headers),
        date=date,
        content_type="application/http; msgtype=response",
        fields={
            "WARC-Profile": f"http://netpreserve.org/warc/1.1/revisit/{profile}",
            "WARC-Payload-Digest": digest(_bytes(body)),
            **(fields or {}),
        },
    )


def request(url, *, method="GET", date=DATE, fields=None):
    host, _, path = url.partition("://")[2].partition("/")
    block = f"{method} /{path} HTTP/1.1\r\nHost: {host}\r\n\r\n"
    kind = "application/http; msgtype=request"
    return record("request", url, block, date=date, content_type=kind, fields=fields)


def metadata(url, *, date=DATE, concurrent_to=None, **fields):
    """Keywords are the lines of the block. A list repeats its name, as `outlink` does."""
    pairs = [
        (name, value)
        for name, values in fields.items()
        for value in (values if isinstance(values, list) else [values])
    ]
    return record(
        "metadata",
        url,
        _lines(pairs),
        date=date,
        content_type="application/warc-fields",
        fields={"WARC-Concurrent-To": concurrent_to},
    )


def warcinfo():
    return record("warcinfo", None, "software: tests\r\n", content_type="application/warc-fields")


def id_of(record):
    return record.partition(b"WARC-Record-ID: ")[2].partition(b"\r\n")[0].decode()


def chunked(body, size=7):
    parts = [body[i : i + size] for i in range(0, len(body), size)]
    return b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in [*parts, b""])


def warc_bytes(records, gzip=True):
    return b"".join(compress(one, 6, mtime=0) if gzip else one for one in records)


def write_warc(path, records, gzip=True):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(warc_bytes(records, gzip))
    return path
