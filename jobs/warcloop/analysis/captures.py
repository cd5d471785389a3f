"""From a stream of records to captures: dispatch on record type and target URI.

Crawlers write a response's metadata record after it, and before the next response.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import TypeVar

from msgspec import Struct

from warcloop import urls
from warcloop.analysis.methods import Methods, method_of, post_of
from warcloop.extract import media, text, wat
from warcloop.processing.page import Page
from warcloop.warc.capture import Capture, describe
from warcloop.warc.header import Fields
from warcloop.warc.http import media_type_of
from warcloop.warc.metadata import FetchMetadata
from warcloop.warc.record import Record
from warcloop.warc.rendering import SOURCE, Rendering
from warcloop.warc.written import Written

T = TypeVar("T")

MAIN_TYPES = frozenset({"response", "revisit", "resource"})
MAX_METADATA = 16 << 20
_BATCH, _BATCH_BYTES = 128, 4 << 20
_DECODED_BYTES = 1 << 19
_FIELDS = "application/warc-fields"
_HOP_PATH = re.compile(r"(?:\d{1,6}\+)?[A-Z]{0,100000}")
_normal = lru_cache(maxsize=256)(urls.normalize)  # Many pages have one via, and one seed.


class Found(Struct, gc=False):
    capture: Capture
    page: Page | None  # None where there is nothing to look for links in.
    record: Record
    hops: str = ""
    via: str = ""
    seed: str = ""

    @property
    def weight(self) -> int:
        """Roughly the bytes that it holds."""
        listing = self.page.listing if self.page else None
        return _weight(self.record) + (len(listing[1]) if listing else 0)


class _Trail(Struct, gc=False):
    """Our own account of a visit, if this is one, and any crawler's hop path, via and seed."""

    visit: FetchMetadata | None = None
    hops: str = ""
    via: str = ""
    seed: str = ""


def _weight(record: Record) -> int:
    return record.size + len(bytes(record.header))


def read_captures(records: Iterable[Record], methods: Methods) -> Iterator[list[Found | str]]:
    """In batches. A bare URL is one that some record names but none beside it captures."""
    found = _pair(chain.from_iterable(_batches(records, _weight)), methods)
    return _batches(found, lambda item: len(item) if isinstance(item, str) else item.weight)


def of_written(written: Written) -> Found | None:
    """What `read_captures` would find in the same records."""
    record, visit = written.record, written.metadata
    if visit is None:
        return _stand_in(record) if record.header.type == "metadata" else None
    if (url := urls.normalize(record.header.target_uri or "")) is None:
        return None
    trail = _Trail(visit, *_route(visit.hops, visit.via, visit.seed))
    if record.header.type == "metadata":
        return _unanswered(url, record, trail)
    request = Record(record.header, written.request) if visit.method else None
    return _answered(url, record, trail, request)


def decoded(batch: list[Found]) -> Iterator[Found]:
    """The same captures, with the bodies that may hold links decoded a few at a time."""
    return chain.from_iterable(_batches(batch, _decode, _DECODED_BYTES))


def _decode(found: Found) -> int:
    if not found.page:
        return 0
    try:
        media.kind(found.page)
    except Exception:  # A processor that reads the body will meet it again, and report it.
        return _DECODED_BYTES
    return found.page.bytes_held


def _batches(
    items: Iterable[T], weigh: Callable[[T], int], most: int = _BATCH_BYTES
) -> Iterator[list[T]]:
    """A stage that runs in a loop keeps its code in the CPU's cache."""
    batch: list[T] = []
    weight = 0
    for item in items:
        batch.append(item)
        weight += weigh(item)
        if weight >= most or len(batch) == _BATCH:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch


def _pair(records: Iterable[Record], methods: Methods) -> Iterator[Found | str]:
    main: Record | None = None
    metadata: Record | None = None
    named: str | None = None  # The target of a record that is still waiting for its capture.
    captured: str | None = None
    for record in records:
        kind, target = record.header.type, record.header.target_uri
        found: Found | None = None
        if kind in MAIN_TYPES:
            request = methods.note_response(record)
            found = _capture(main, metadata, request) if main else None
            main, metadata, captured = record, None, target
        elif kind == "request":
            methods.note_request(record)
        elif kind == "metadata" and main and not metadata and _describes(record, main):
            metadata = record
        elif kind == "metadata" and (found := _stand_in(record)):
            if main and (earlier := _capture(main, metadata, methods.current)):
                yield earlier
            main, captured = None, target
        if found:
            yield found
        if named and named != target and (url := urls.normalize(named)):
            yield url
        named = target if target != captured else None
    if main and (found := _capture(main, metadata, methods.current)):
        yield found
    if named and (url := urls.normalize(named)):
        yield url


def _describes(metadata: Record, main: Record) -> bool:
    header = metadata.header
    if not (header.content_type or "").startswith(_FIELDS):
        return False
    return header.target_uri == main.header.target_uri or (
        main.header.record_id in header.concurrent_to
    )


def _capture(record: Record, metadata: Record | None, request: Record | None) -> Found | None:
    url = urls.normalize(record.header.target_uri or "")
    if url is None:
        return None
    block = metadata.block(MAX_METADATA) if metadata and not metadata.cut else b""
    found = _answered(url, record, _trail(block), request)
    # A revisit has no body of its own, so another crawler's list of outlinks stands in.
    is_foreign_revisit = found.capture.kind == "revisit" and not found.capture.visit
    if found.page and is_foreign_revisit and b"outlink:" in block:
        _list(found.page, _FIELDS, block)
    return found


def _answered(url: str, record: Record, trail: _Trail, request: Record | None) -> Found:
    visit, hops, via = trail.visit, trail.hops, trail.via
    capture = describe(url, record, visit)
    capture.method = visit.method if visit else method_of(request)
    if request and capture.method in ("POST", "PUT"):
        capture.post = post_of(request)
    verdict = visit.verdict if visit else None
    # A firewall's challenge is not the site's page, and its scripts are not to be fetched.
    page = None if capture.firewall else page_of(url, record, hops, via, verdict)
    return Found(capture, page, record, hops, via, trail.seed)


def _unanswered(url: str, record: Record, trail: _Trail) -> Found:
    assert trail.visit
    capture = describe(url, record, trail.visit)
    return Found(
        capture, _redirect(capture, trail.visit), record, trail.hops, trail.via, trail.seed
    )


def _stand_in(record: Record) -> Found | None:
    """A metadata record on its own: a try that got no response, a WAT record, or outlinks."""
    header = record.header
    media_type = (header.content_type or "").partition(";")[0].strip()
    url = urls.normalize(header.target_uri or "")
    if url is None or record.cut or media_type not in (_FIELDS, "application/json"):
        return None
    block, seed = record.block(MAX_METADATA), ""
    if media_type == _FIELDS:
        if (trail := _trail(block)).visit:
            return _unanswered(url, record, trail)
        hops, via, seed = trail.hops, trail.via, trail.seed
        if rendering := Rendering.from_block(block):
            return _rendered(url, record, rendering, hops, via, seed)
        if b"outlink:" not in block:
            return None
        page = Page(url, status=None, hops=hops, via=via, record=header)
    elif described := wat.describe(block):
        page = Page(url, status=described.status, media_type=described.media_type, record=header)
        page.headers = described.headers
    else:
        return None
    page.archived = record
    _list(page, media_type, block)
    capture = describe(url, record, None)
    capture.status, capture.media_type, capture.digest = page.status, page.media_type, None
    return Found(capture, page, record, page.hops, page.via, seed)


def _redirect(capture: Capture, visit: FetchMetadata) -> Page | None:
    """Of an FTP or SFTP folder that was asked for without its slash."""
    if not capture.location:
        return None
    page = Page(capture.url, status=301, hops=visit.hops, via=visit.via, verdict=visit.verdict)
    page.headers = Fields([("Location", capture.location)])
    return page


def _rendered(
    url: str, record: Record, rendering: Rendering, hops: str, via: str, seed: str
) -> Found:
    page = Page(url, status=None, hops=hops, via=via, verdict=rendering.role or None)
    page.nofollow, page.needs_browser = rendering.nofollow, rendering.shell
    page.archived = record
    for hop in "EL":
        page.add_links((link for link, kind in rendering.outlinks if kind == hop), hop, SOURCE)
    capture = describe(url, record, None)
    capture.rendering = rendering
    return Found(capture, page, record, hops, via, seed)


def _list(page: Page, media_type: str, block: bytes) -> None:
    page.listing = (media_type, block)
    if len(block) == MAX_METADATA:
        page.limits["metadata_size"] = 1


def _trail(block: bytes) -> _Trail:
    if not block:
        return _Trail()
    fields = dict(Fields.parse(block.partition(b"\noutlink:")[0]).items())
    if b"\noutlink:" in block and "hopsFromSeed" not in fields:
        fields = dict(Fields.parse(block).items())
    route = (fields.get(name, "") for name in ("hopsFromSeed", "via", "sourceTag"))
    return _Trail(FetchMetadata.from_fields(fields), *_route(*route))


def _route(hops: str, via: str, seed: str) -> tuple[str, str, str]:
    """Each is empty where it is not valid."""
    hops = hops if _HOP_PATH.fullmatch(hops) else ""
    return hops, via and (_normal(via) or ""), hops and seed and (_normal(seed) or "")


def page_of(url: str, record: Record, hops: str, via: str, verdict: str | None) -> Page:
    def load() -> bytes:
        body = record.body()
        if body.over_limit:
            limits["body_size"] = 1
        return body.data

    page = Page(
        url, status=None, load=load, hops=hops, via=via, verdict=verdict, read_text=text.read
    )
    limits = page.limits  # Were `load` to hold the page, the cycle would keep its body in memory.
    page.record, page.archived = record.header, record
    if http := record.http:
        page.status, page.media_type, page.headers = http.status, http.media_type, http.headers
    elif record.header.type == "resource":
        page.media_type = media_type_of(record.header.content_type)
        page.headers = Fields([("Content-Type", record.header.content_type or "")])
    return page
