"""Turns each try, and each refusal, into its WARC records. No I/O."""

from collections.abc import Mapping

from msgspec import Struct

from warcloop import times, urls
from warcloop.crawldb.bodies import KnownBodies
from warcloop.fetcher import resources, revisits
from warcloop.fetcher.exchange import Reply
from warcloop.fetcher.resources import RecordParts
from warcloop.fetchlist import FetchItem
from warcloop.warc import writer
from warcloop.warc.header import Header
from warcloop.warc.http import HttpHead
from warcloop.warc.metadata import FetchMetadata
from warcloop.warc.writer import Block

_HTTP_REQUEST = {"Content-Type": "application/http; msgtype=request"}
_HTTP_RESPONSE = {"Content-Type": "application/http; msgtype=response"}
_FIELDS = {"Content-Type": "application/warc-fields"}
_PACKED = frozenset({"gzip", "br", "zstd"})


class Draft(Struct, gc=False):
    """A record on its way into a file, with the others of its visit. See `Written`."""

    header: Header
    block: Block
    types: list[str]
    before: list[bytes] = []  # Whole records, uncompressed.
    after: list[bytes] = []
    metadata: FetchMetadata | None = None
    request: bytes = b""
    http: HttpHead | None = None  # Of its response, so that it is not parsed again.

    @property
    def is_packed(self) -> bool:
        is_coded = self.http and not _PACKED.isdisjoint(self.http.codings)
        return bool(is_coded and self.block.size > writer.PACKED_FROM)


class _VisitFields:
    """Gives its records' fields in their written order. The later ones name the first."""

    def __init__(self, url: str, date: float) -> None:
        self.first_id = writer.new_record_id()
        self.types: list[str] = []
        self._shared = {"WARC-Target-URI": url, "WARC-Date": times.to_iso(date)}

    def fields(self, kind: str, own: Mapping[str, str]) -> dict[str, str]:
        record_id = writer.new_record_id() if self.types else self.first_id
        fields = {"WARC-Type": kind, "WARC-Record-ID": record_id, **self._shared, **own}
        self._shared["WARC-Concurrent-To"] = self.first_id
        self.types.append(kind)
        return fields


def of_rendering(url: str, data: bytes, date: float) -> Draft:
    visit, block = _VisitFields(url, date), Block(data)
    return Draft(block.header(visit.fields("metadata", _FIELDS)), block, visit.types)


def of_visit(
    item: FetchItem, metadata: FetchMetadata, reply: Reply | None, date: float, bodies: KnownBodies
) -> Draft:
    """The capture, the request and the metadata, which ends a whole visit."""
    visit, is_web = _VisitFields(item.url, date), urls.is_web(item.url)
    capture, left_out = None, b""
    if reply and is_web:
        capture, left_out = _response(item, metadata, reply, visit.first_id, bodies)
    elif reply:
        capture = resources.parts(item, metadata, reply)
    header = capture and capture[2].header(visit.fields(*capture[:2]))
    others, request = [], b""
    if reply and reply.sent and is_web:
        request = reply.request.recorded
        own = _HTTP_REQUEST | resources.REDACTED if reply.request.redacted else _HTTP_REQUEST
        others.append(writer.record(visit.fields("request", own), request))
    fields, data = visit.fields("metadata", _FIELDS), metadata.to_block() + left_out
    if not (reply and capture and header):
        block = Block(data)
        return Draft(block.header(fields), block, visit.types, others, metadata=metadata)
    others.append(writer.record(fields, data))
    draft = Draft(header, capture[2], visit.types, [], others, metadata, request)
    if reply.response and draft.block is reply.response.block:
        head = reply.response.stored_head
        draft.http = head if head.raw and head.size == len(head.raw) else None
    return draft


def _response(
    item: FetchItem, metadata: FetchMetadata, reply: Reply, record_id: str, bodies: KnownBodies
) -> tuple[RecordParts | None, bytes]:
    """Also the lines of a head that a revisit leaves to the metadata record."""
    if not (response := reply.response):
        return None, b""
    fields = resources.response_fields(reply)
    is_lasting = metadata.outcome == "fetched"
    if is_lasting and (revisit := revisits.revisit_for(item, reply, record_id, bodies)):
        fields |= revisit.fields | (_HTTP_RESPONSE if revisit.block else {})
        metadata.body_bytes = response.received
        return ("revisit", fields, Block(revisit.block)), revisit.metadata
    fields |= _HTTP_RESPONSE | resources.payload_fields(reply, response)
    return ("response", fields, response.block), b""
