"""What a processor works on: one capture, and the links found in it so far."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from functools import cached_property
from itertools import filterfalse, islice
from typing import Any

from warcloop import urls
from warcloop.processing import rows
from warcloop.warc.header import Fields, Header
from warcloop.warc.payload import MAX_BLOCK
from warcloop.warc.record import Record

MAX_LINKS = 200_000  # A sitemap holds up to 50,000 entries, and each may name images.
MAX_URL = 1 << 16  # Far above the trap guard's length, which gives a long URL a row and a reason.
# Of all the URLs resolved for a page: a long base can make a small page name huge ones.
MAX_LINK_TEXT = 64 << 20
_BATCH_TEXT = 1 << 17
_HOPS = tuple("LERIMXSP")


class Page:
    """A response, revisit or resource, or a WAT or Heritrix record that stands in for one."""

    archive = ""  # The location of the file that was read.

    def __init__(
        self,
        url: str,
        *,
        status: int | None = 200,
        media_type: str = "",
        headers: Fields | None = None,
        load: Callable[[], bytes] = bytes,
        hops: str = "",
        via: str = "",
        verdict: str | None = None,
        record: Header | None = None,
        listing: tuple[str, bytes] | None = None,
        read_text: Callable[["Page"], str] = lambda page: "",
    ) -> None:
        self.url = url
        self.status = status  # None for a resource, and for a response without a status line.
        self.media_type = media_type
        self.headers = Fields() if headers is None else headers
        self.hops = hops
        self.via = via
        self.verdict = verdict  # None in another crawler's archive.
        self.record = record
        self.archived: Record | None = None  # What `warcio_record` is made from.
        # Where there is no body: the media type and block of a metadata record that lists links.
        self.listing = listing
        self.links: dict[str, dict[str, str]] = {}  # Hop letter to URL to what found it.
        self.title: str | None = None  # As a browser's document.title. Set by the HTML extractor.
        self.wants_texts = False  # Then the HTML extractor sets `texts`: its text nodes.
        self.texts: list[str] | None = None
        self.nofollow = False
        self.needs_browser = False  # An HTML page that shows nothing until its scripts have run.
        self.limits: Counter[str] = Counter()  # The limits that this page passed, by name.
        self.notes: dict[str, Any] = {}  # What one processor worked out, for those after it.
        self.rows: list[rows.EmittedRow] = []
        self._read_text = read_text
        self.link_text = 0  # Characters of the URLs that have been resolved.
        self._load = load
        self._body: bytes | None = None

    @property
    def body(self) -> bytes:
        """The payload with chunking and compression undone. Decoded when first asked for."""
        if self._body is None:
            self._body = self._load()
        return self._body

    @property
    def bytes_held(self) -> int:
        """Of the body, if it has been decoded."""
        return len(self._body or b"")

    def release(self) -> None:
        """Lets go of the body and of what was made from it, once only the links are wanted."""
        self._body, self.texts, self.notes, self.rows = None, None, {}, []
        vars(self).pop("text", None)

    @cached_property
    def text(self) -> str:
        """An HTML page's main text, or a plain text's whole. Worked out when first asked for."""
        return self._read_text(self)

    @cached_property
    def date(self) -> datetime | None:
        moment = self.record.date if self.record else None
        return datetime.fromtimestamp(moment, UTC) if moment else None

    @property
    def warc(self) -> str | None:
        return self.archived.file if self.archived else None

    @property
    def offset(self) -> int | None:
        return self.archived.offset if self.archived else None

    @property
    def length(self) -> int | None:
        return (self.archived.length or None) if self.archived else None

    def emit(self, table: str, row: Mapping[str, Any]) -> None:
        """Add a row to a table of your own, for `export` and `query`."""
        rows.check_name(table)
        if self.archived is None:
            raise ValueError("emit is for the stage `analysis`, and for pages that have a record")
        self.rows.append(rows.encode(table, row))

    @property
    def warcio_record(self) -> Any:
        """The record as warcio gives it. Each use makes a new one, with its stream unread."""
        from warcloop.processing.warciorecord import WarcioRecord

        if self.archived is None:
            return None
        if self.archived.size > MAX_BLOCK:
            self.limits["body_size"] = 1
        return WarcioRecord(self.archived)

    @property
    def full(self) -> bool:
        """The page has passed its limit of links, so looking for more is wasted work."""
        return "links_per_page" in self.limits

    def add_links(
        self, references: Iterable[str], hop: str = "L", source: str = "", base: str | None = None
    ) -> None:
        """Resolve references against `base`, or the page's URL, and keep those that we speak.

        `source` says what found them; `warcloop explain` shows it. A URL keeps its first source,
        and the page's own URL is no link.
        """
        if isinstance(references, str):
            raise TypeError("add_links takes a list of references; add_link takes one")
        if hop not in _HOPS:
            raise ValueError(f"a link's hop is one of {', '.join(_HOPS)}, not {hop!r}")
        base = base or self.url
        size = _BATCH_TEXT // (len(base) + 64) + 1
        rest = iter(references)
        while "links_per_page" not in self.limits and (batch := list(islice(rest, size))):
            self.link_text += len(base)
            self.add_urls(urls.resolve_all(batch, base), hop, source)
            if len(batch) < size:
                return

    def add_urls(self, found: list[str], hop: str, source: str) -> None:
        """As `add_links`, for URLs that are normal already."""
        text = len("".join(found))
        if text > MAX_URL and max(map(len, found)) > MAX_URL:
            self.limits["url_length"] = 1
            found = [url for url in found if len(url) <= MAX_URL]
        known = self.links.get(hop)
        fresh = dict.fromkeys(filterfalse(known.__contains__, found) if known else found, source)
        fresh.pop(self.url, None)
        room = MAX_LINKS - sum(map(len, self.links.values()))
        if len(fresh) > room or self.link_text > MAX_LINK_TEXT:
            self.limits["links_per_page"] = 1
            fresh = dict.fromkeys(islice(fresh, max(room, 0)), source)
        self.link_text += text
        if known:
            known.update(fresh)
        elif fresh:
            self.links[hop] = fresh

    def add_link(self, reference: str, hop: str = "L", source: str = "") -> None:
        self.add_links((reference,), hop, source)

    def remove_link(self, url: str) -> None:
        for found in self.links.values():
            found.pop(url, None)
