"""The records of what does not come by HTTP, as Heritrix writes them."""

import mimetypes
import posixpath
import time
from collections.abc import Mapping
from functools import cache

from warcloop import times, urls
from warcloop.fetcher.exchange import Reply
from warcloop.fetcher.response import Response
from warcloop.fetchlist import FetchItem
from warcloop.warc import writer
from warcloop.warc.header import Fields, Header
from warcloop.warc.http import HttpHead
from warcloop.warc.metadata import FetchMetadata, one_line
from warcloop.warc.writer import Block

RecordParts = tuple[str, Mapping[str, str], Block]  # Its type, its own fields and its block.
REDACTED = {"WARC-Redacted": "secrets"}


def response_fields(reply: Reply) -> dict[str, str]:
    fields = {"WARC-IP-Address": reply.address} if reply.address else {}
    return fields | REDACTED if reply.response and reply.response.redacted else fields


def payload_fields(reply: Reply, response: Response) -> dict[str, str]:
    fields = {"WARC-Payload-Digest": response.digest}
    return fields | {"WARC-Truncated": reply.truncated} if reply.truncated else fields


def head_of(url: str, status: int) -> HttpHead:
    """Stands in for an HTTP head, so that all steps read one kind of answer. It has no bytes."""
    return HttpHead(status, b"", 0, whole=True, headers=Fields({"Content-Type": _media_type(url)}))


def _media_type(url: str) -> str:
    if url.endswith("/") or url.startswith(urls.WHOIS):
        return "text/plain"
    return _media_types().get(posixpath.splitext(url)[1].lower(), "application/octet-stream")


@cache
def _media_types() -> dict[str, str]:
    """Python's own table, which is the same on every node."""
    return mimetypes.MimeTypes().types_map[True]


def parts(item: FetchItem, visit: FetchMetadata, reply: Reply) -> RecordParts | None:
    """The record of a file, a listing or a whois answer. A refusal is noted in `visit` instead."""
    response, earlier = reply.response, item.previous
    if not response:
        return None
    if reply.status != 200:
        visit.status, visit.detail = reply.status or 0, one_line(reply.detail)
        return None
    fields = response_fields(reply) | {"Content-Type": response.head.media_type}
    is_whole = not reply.fault and not reply.request.in_memory
    if earlier and is_whole and response.received and earlier.digest == response.digest:
        visit.body_bytes = response.received
        fields |= writer.revisit_fields(
            writer.IDENTICAL_DIGEST, item.url, earlier.date, earlier.digest, earlier.record_id
        )
        return "revisit", fields, Block()
    fields |= payload_fields(reply, response)
    return "response" if item.url.startswith(urls.WHOIS) else "resource", fields, response.block


def dns_record(host: str, addresses: list[str], ttl: int) -> tuple[Header, Block]:
    """Its header and block: the time, then a zone file's line for each address."""
    now = times.now()
    lines = [time.strftime("%Y%m%d%H%M%S", time.gmtime(now))]
    for address in addresses:
        kind = "AAAA" if ":" in address else "A"
        lines.append(f"{host.rstrip('.')}.\t{ttl}\tIN\t{kind}\t{address}")
    block = Block("".join(f"{line}\n" for line in lines).encode())
    fields = {
        "WARC-Type": "response",
        "WARC-Record-ID": writer.new_record_id(),
        "WARC-Target-URI": f"dns:{host}",
        "WARC-Date": times.to_iso(now),
        "Content-Type": "text/dns",
    }
    return block.header(fields), block
