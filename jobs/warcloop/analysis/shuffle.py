"""The lines between mappers and reducers: `PARTITION <tab> TAG <tab> JSON`.

A reducer takes its partition's lines in any order, so the shuffle need only group them.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, lru_cache

from msgspec import Struct, json

from warcloop import urls
from warcloop.analysis import combiner
from warcloop.analysis.work import AnalysisSpec
from warcloop.crawldb import routes
from warcloop.crawldb.families import Sketch
from warcloop.crawldb.history import Attempt, History
from warcloop.crawldb.routes import Route, RouteKind
from warcloop.crawldb.schema import (
    DamageRow,
    HostLinkRow,
    OutlinkRow,
    SegmentRow,
    ServerRow,
    ShortTrailerRow,
)
from warcloop.crawldb.store import DOMAIN_SHARDS, shard_of

TOTALS = "total"  # In place of a partition, and as long as one.
WAKE = "wake"
JOURNAL = "journal"  # Names a file of lines, which the only reducer can read for itself.
LINE_TEXT = 1 << 15  # Characters of URLs in a line, beyond which another is begun.
_BATCH_TEXT = 1 << 19
_ORIGINS_CACHED = 1 << 16
_MOST_HOST_LINKS = 200_000  # Pairs of an origin and a domain, held to leave out repeats.
_SAME_ORIGIN = re.compile(r"(([^/ ]++//[^/]*+)/[^ ]*+(?: \2/[^ ]*+){0,200})")  # A run of URLs.


class Links(Struct, omit_defaults=True, gc=False):
    """Some URLs that were all reached by one route."""

    kind: RouteKind
    distance: int
    targets: str  # With spaces between.
    hops: str = ""
    via: str = ""
    seed: str = ""
    source: str = ""
    inlinks: int = 0  # That each of them gains.
    domain: int = 0  # The shard of the via.
    nesting: int = 0


class UrlHistory(Struct):
    """What no single attempt says of a URL."""

    url: str
    history: History


class _Sharded(Struct):
    shard: int = 0


TAGS: dict[str, type[Struct]] = {
    "links": Links,
    "attempts": Attempt,
    "histories": UrlHistory,
    "outlinks": OutlinkRow,
    "host_links": HostLinkRow,
    "sketches": Sketch,
    "servers": ServerRow,
    "damage": DamageRow,
    "short_trailers": ShortTrailerRow,
    "segments": SegmentRow,
}
_TAG_OF = {row: tag for tag, row in TAGS.items()}
_encode = json.Encoder().encode
_decode_links = json.Decoder(Links).decode
_decode_shard = json.Decoder(_Sharded).decode

LinkWatcher = Callable[[Route, Collection[str]], None]


@cache
def label(number: int) -> str:
    """In base 31, which is how Hadoop hashes text, so that no two partitions share a reducer."""
    return "".join(chr(ord("0") + number // 31**place % 31) for place in (4, 3, 2, 1, 0))


def number_of(label: str) -> int:
    return sum((ord(digit) - ord("0")) * 31**place for place, digit in enumerate(label[::-1]))


@cache
def origin_shards(divided: bool) -> Callable[[str], int]:
    return lru_cache(_ORIGINS_CACHED)(lambda origin: shard_of(urls.host(origin), divided))


def joined(targets: Iterable[str]) -> list[str]:
    """With spaces between, in runs of a bounded length."""
    text, start, runs = " ".join(targets), 0, []
    while len(text) - start > LINE_TEXT and (end := text.find(" ", start + LINE_TEXT)) > 0:
        runs.append(text[start:end])
        start = end + 1
    return [*runs, text[start:]] if text else runs


class Output:
    """Makes the lines of observations, and holds them until they are taken."""

    def __init__(self, spec: AnalysisSpec) -> None:
        self.shard = origin_shards(spec.divided)
        self.watcher: LinkWatcher | None = None  # Is shown each link with its route.
        self._partitions = spec.partitions
        # A job that stands alone has no driver to gather the summary, so one reducer does.
        self._apart = () if spec.folder else (DamageRow, ShortTrailerRow, SegmentRow)
        self._lines: list[str] = []
        self._linking: dict[str, list[str]] = defaultdict(list)  # Domains, by the origin linked to.
        self._host_links = 0
        self._links: list[combiner.RoutedLinks] = []
        # The order `rank` counts distinct pages, so it needs a line from each.
        self._combines = spec.settings.get("order") != "rank"
        self._combiner = combiner.EmbedCombiner()
        self._size = 0

    @property
    def is_full(self) -> bool:
        """Lines are best made many at a time, while their code is in the CPU's cache."""
        return self._size > _BATCH_TEXT

    def add(self, row: Struct, shard: int = 0) -> None:
        partition = TOTALS if isinstance(row, self._apart) else label(shard % self._partitions)
        self._lines.append(line := f"{partition}\t{_TAG_OF[type(row)]}\t{_encode(row).decode()}\n")
        self._size += len(line)

    def add_links(self, route: Route, targets: Collection[str], inlinks: int = 0) -> None:
        if self.watcher:
            self.watcher(route, targets)
        text = " ".join(targets)
        if not (self._combines and self._combiner.absorbs(route, text, inlinks)):
            self._links.append((route, text, inlinks))
            self._size += len(text) + len(route.via) + len(route.hops)

    def relabeled(self, lines: Iterable[str], partitions: int) -> Iterator[str]:
        """Lines that were made for `partitions`, as they would be made here."""
        if partitions == self._partitions:
            yield from lines
            return
        for line in lines:
            _, tag, text = line.split("\t", 2)
            if tag == "links":
                row = _decode_links(text)
                route = Route(row.kind, row.hops, row.via, row.seed, row.source)
                self.add_links(route, row.targets.split(" "), row.inlinks)
                if self.is_full:
                    yield from self.take()
            elif tag == TOTALS:
                yield line
            else:
                yield f"{label(_decode_shard(text).shard % self._partitions)}\t{tag}\t{text}"

    def take(self, is_last: bool = False) -> list[str]:
        lines = self._lines
        if is_last or self._combiner.size > combiner.MOST_BYTES:
            self._links += self._combiner.take()
        for route, targets, inlinks in self._links:
            kind, hops, via, seed = route.kind, route.hops, route.via, route.seed
            is_vote = inlinks and via and kind < RouteKind.BARRED
            voter = self.shard(urls.origin(via)) % DOMAIN_SHARDS if is_vote else None
            row = Links(
                kind, routes.distance(hops, seed), "", hops, via, seed, route.source, inlinks
            )
            row.domain, row.nesting = voter or 0, routes.nesting(kind, hops)
            for partition, runs in self._divide(targets, voter).items():
                for text in joined(runs):
                    row.targets = text
                    lines.append(f"{label(partition)}\tlinks\t{_encode(row).decode()}\n")
        if is_last or self._host_links > _MOST_HOST_LINKS:
            self._add_host_links()
        self._lines, self._links, self._size = [], [], 0
        return lines

    def _divide(self, targets: str, voter: int | None) -> dict[int, list[str]]:
        """Runs of URLs by partition. Notes the origins that the domain `voter` links to."""
        found: dict[int, list[str]] = {}
        partitions, shard_at, name = self._partitions, self.shard, str(voter)
        for run, origin in (runs := _SAME_ORIGIN.findall(targets)):
            found.setdefault((shard := shard_at(origin)) % partitions, []).append(run)
            if voter is not None and shard % DOMAIN_SHARDS != voter:
                self._linking[origin].append(name)
        self._host_links += len(runs)
        return found

    def _add_host_links(self) -> None:
        for origin, domains in self._linking.items():
            for text in joined(dict.fromkeys(domains)):
                self.add(HostLinkRow(origin, shard := self.shard(origin), text), shard)
        self._linking, self._host_links = defaultdict(list), 0
