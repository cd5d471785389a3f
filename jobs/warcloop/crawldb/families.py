"""The evidence against a family of URLs, and what follows for its pages' links. No I/O.

A family's pages are taken in the order of their dates, so its row follows from the WARCs alone.
Losing content is far worse than waste. So only a step is ever cut, only one from a page that itself
brought nothing, and a single page that brings something lets them all in again.
"""

from array import array
from collections import Counter
from collections.abc import Iterable
from enum import Enum, auto
from zlib import crc32

from msgspec import Struct

from warcloop.rules import families, hops
from warcloop.rules.decide import brief
from warcloop.rules.families import StepKind
from warcloop.settings.model import DEFAULT_DEPTH

SUSPECT = 8  # Barren pages, from which a family that is mostly barren is fetched slowly:
SLOW_TAKE = 32  # this many of their steps in a round.
SAMPLES = 8  # About as many of a retired family's cut steps are fetched all the same.
_MONTHS = 24  # Empty pages in a row along one series of dates, whatever the pages between.
_TABLE = 8  # New numbers that make a page new. A clock, a counter or a pager gives fewer.
_MOST_SEEN, _MOST_PAGES = 20_000, 2_000


class Sketch(Struct, gc=False):
    """What a page that a step led to holds, as hashes."""

    family: str
    url: str
    shard: int
    date: float
    deep: bool = False  # Only free steps could lead on from it, at the default depth.
    dates: str = ""  # The shape of a URL in a calendar.
    steps: int = 0  # How many of its links are steps.
    content: bytes = b""  # Its text without numbers, and its links.
    numbers: bytes = b""
    counters: bytes = b""  # The parts of its URL that count on from its via's.


class Verdict(Enum):
    FOLLOW = auto()
    SLOW = auto()
    TRAP = auto()
    TOO_DEEP = auto()


class FamilyRow(Struct):
    family: str
    shard: int
    pages: int = 0
    new_pages: int = 0  # With new text or new links.
    last_date: float = 0
    last_url: str = ""
    # Pages that brought nothing are barren, unless their URL counts on: ?id=7 is a page of its own.
    barren: list[str] | None = None
    dead_ends: list[str] | None = None  # The deep pages that brought nothing, barren or not.
    run: int = 0  # Pages since the last new one,
    barren_run: int = 0  # those since the last that was not barren,
    steps: int = 0  # their steps,
    date_runs: dict[str, int] | None = None  # and their number by shape.
    seen: bytes = b""
    is_watched: bool = False  # Else every link of its pages is followed.

    def describe(self) -> str:
        return (
            f"the last {self.barren_run:,} of {self.pages:,} pages of {brief(self.family)} "
            "brought no new text or links"
        )


def pack(texts: Iterable[bytes]) -> bytes:
    return array("I", [*set(map(crc32, texts))]).tobytes()  # An array fills faster from a list.


class Family:
    """`needed` barren pages in a row retire it. With 0 it never is."""

    def __init__(self, row: FamilyRow, needed: int) -> None:
        self.row, self._needed = row, needed and max(needed, SUSPECT)
        self._seen = set(array("I", row.seen))
        self._barren = dict.fromkeys(row.barren or ())
        self._dead_ends = dict.fromkeys(row.dead_ends or ())
        self._date_runs = Counter(row.date_runs)

    def add(self, page: Sketch) -> None:
        row, seen, url = self.row, self._seen, page.url
        row.last_date, row.last_url = page.date, url
        is_first = self._learn(pack([f"page {url}".encode()]))
        is_new = self._learn(page.content) > 0
        is_new |= self._learn(page.numbers) >= _TABLE
        counts_on = self._learn(page.counters) > 0
        row.pages += is_first
        # With nothing to compare it to, the first page is no evidence of content.
        is_new &= row.pages > 1 or not is_first
        if is_new:
            row.new_pages, row.run = row.new_pages + 1, 0
            self._barren.pop(url, None)
            self._dead_ends.pop(url, None)
        elif not is_first:  # A recrawl that finds a page as it was says nothing against it.
            return
        else:
            row.run += 1
            if page.deep and row.pages > 1:
                self._dead_ends[url] = None
        if is_new or counts_on:
            row.barren_run = row.steps = 0
            self._date_runs.clear()
            # What is forgotten can only make a page seem new.
            if len(seen) > _MOST_SEEN:
                seen.clear()
            for pages in (self._barren, self._dead_ends) if is_new else (self._barren,):
                if len(pages) > _MOST_PAGES:
                    pages.clear()
        else:
            self._barren[url] = None
            row.barren_run += 1
            row.steps += page.steps
            if page.dates:
                self._date_runs[page.dates] += 1

    def to_row(self) -> FamilyRow:
        row = self.row
        row.barren, row.dead_ends = list(self._barren), list(self._dead_ends)
        row.date_runs = dict(self._date_runs)
        row.is_watched = self._is_suspect or bool(row.dead_ends)
        row.seen = array("I", sorted(self._seen)).tobytes()
        return row

    @property
    def size(self) -> int:
        return len(self._seen)

    @property
    def is_retired(self) -> bool:
        return 0 < self._patience <= self.row.barren_run

    def has_barren(self, url: str) -> bool:
        return url in self._barren

    def judge(
        self, url: str, hop_path: str, via: str, others: Iterable[str], is_included: bool
    ) -> Verdict:
        """Of a link on one of its pages. `others` link to the same URL."""
        row, step = self.row, via in self._barren and not is_included and families.step(url, via)
        if step and step.kind == StepKind.TREE:  # A folder's files repeat its relative links.
            others = (each for each in others if families.folder(each) != families.folder(via))
        is_barren_step = bool(step and self._needed) and all(map(self.has_barren, others))
        if is_barren_step and self.is_retired and not self._is_spared(url, via):
            return Verdict.TRAP
        is_free = hop_path.endswith(hops.FREE_STEP) and hops.depth(hop_path) > DEFAULT_DEPTH
        has_ended = not row.new_pages or row.run >= (self._patience or _MONTHS)
        if is_free and via in self._dead_ends and has_ended:
            return Verdict.TOO_DEEP
        return Verdict.SLOW if is_barren_step and self._is_suspect else Verdict.FOLLOW

    @property
    def _is_suspect(self) -> bool:
        row = self.row
        return len(self._barren) >= max(SUSPECT, row.pages / 2) or row.barren_run >= SUSPECT

    @property
    def _patience(self) -> int:
        """A calendar that has had events is likely to have more."""
        return self._needed * (4 if self._date_runs and self.row.new_pages > 2 else 1)

    def _is_spared(self, url: str, via: str) -> bool:
        """The share that is sampled falls as the samples stay barren, so sampling ends."""
        row, shape = self.row, families.shape(via)
        if self._date_runs.get(shape, _MONTHS) < _MONTHS and families.shape(url) == shape:
            return True
        mixed = crc32(url.encode()) * 0x9E3779B1 >> 8 & 0xFFFFFFFF
        return mixed * max(row.steps, 4 * row.barren_run) < SAMPLES << 32

    def _learn(self, packed: bytes) -> int:
        """How many of the hashes are new."""
        before = len(self._seen)
        self._seen.update(array("I", packed))
        return len(self._seen) - before
