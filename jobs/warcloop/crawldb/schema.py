"""The stored tables. A row's fields are its table's Parquet columns.

Every row has a `shard`, the hash of its registered domain, which decides its partition.
"""

from enum import StrEnum
from typing import Literal, NamedTuple, get_args

from msgspec import Struct

from warcloop.crawldb.families import FamilyRow, Sketch
from warcloop.crawldb.history import Attempt, History
from warcloop.crawldb.routes import Linker, Route, RouteKind
from warcloop.crawldb.servers import ServerFacts
from warcloop.fetchlist import FetchItem, HostPlan, Role

State = Literal["fetched", "queued", "failed", "disallowed", "out_of_scope", "refused"]
STATES: tuple[str, ...] = get_args(State)
GapKind = Literal[
    "depth",
    "truncated",
    "redirect_loop",
    "seed_failed",
    "blocked",
    "trap",
    "budget",
    "needs_browser",
    "scheme",
]
LINKED_FROM_KEPT = 4


class Cutoffs(Struct, frozen=True, omit_defaults=True):
    """What happened before these times is due again."""

    failures: float = 0
    refusals: float = 0
    captures: float = 0
    cut_by_size: float = 0  # When max_size was last raised,
    cut_by_time: float = 0  # and deadline or timeout.


class UrlStatus(Struct, kw_only=True, omit_defaults=True, gc=False):
    """What the rules make of a URL. It changes with the scope, robots.txt and the settings."""

    state: State
    reason: str
    role: Role | None = None  # None: the scope does not accept it.
    priority: int | None = None  # None unless it is due to be fetched.
    budget: str | None = None  # The `match` of the [[site]] whose limits apply,
    max_per_host: int | None = None  # and those limits.
    max_urls: int | None = None
    max_bytes: int | None = None
    gap: GapKind | None = None
    dead_end: bool = False  # A seed or a seed's redirect that gave no page.
    is_error: bool = False  # It failed, or answered 400 or more.
    missing_embed: bool = False
    outside: bool = False  # The scope covers neither it nor its origin.
    awaits_robots: bool = False  # A newer robots.txt may allow it.
    awaits_cutoff: bool = False  # A later cut-off for failures may make it due.
    retry_next_run: bool = False  # It is fetched, but a refresh or a credential failed.
    render_only: bool = False  # It is due only to be rendered, from the capture that it has.


class UrlRow(UrlStatus, kw_only=True, omit_defaults=True, gc=False):
    url: str
    origin: str
    shard: int
    # The route that it was fetched by, or else the one that decides its state.
    kind: RouteKind
    hops: str = ""
    via: str = ""
    seed: str = ""
    source: str = ""
    inlinks: int = 0
    linked_from: list[str] | None = None  # The first few vias. None where `via` is the only one.
    # Both None where nothing is known but the route above, as of most URLs.
    routes: list[Route] | None = None
    history: History | None = None
    fetch_item: FetchItem | None = None  # Where it is due, and has a history.
    # The rest is drawn from the history, for SQL.
    counted: bool = False
    attempts: int = 0
    body_bytes: int = 0
    status: int | None = None
    date: float | None = None
    digest: str | None = None
    media_type: str | None = None
    truncated: str | None = None
    location: str | None = None
    warc: str | None = None
    offset: int | None = None

    def all_routes(self) -> list[Route]:
        if self.routes is None:
            return [Route(self.kind, self.hops, self.via, self.seed, self.source)]
        return self.routes

    def vias(self) -> list[str]:
        if self.linked_from is None:
            return [self.via] if self.via else []
        return self.linked_from


class ServerRow(Struct, omit_defaults=True):
    """An origin that has answered, or has been asked."""

    origin: str
    shard: int
    facts: ServerFacts
    robots: str = ""  # Differs whenever what its robots.txt allows could.
    has_rules: bool = False  # Its robots.txt may allow one URL and not another.
    awaits_cutoff: bool = False
    shares_cookies: bool = False
    failed_tries: int = 0


class CountRow(Struct):
    """How many of an origin's URLs are alike in all the other columns."""

    origin: str
    shard: int
    state: State
    due: bool
    counted: bool
    budget: str | None
    max_per_host: int | None
    max_urls: int | None
    max_bytes: int | None
    gap: GapKind | None
    failed_seed: bool
    outside: bool
    awaits_robots: bool
    awaits_cutoff: bool
    retry_next_run: bool
    urls: int
    inlinks: int
    body_bytes: int


class OutlinkRow(Struct, omit_defaults=True, gc=False):
    """Links of a page that would get a better route if the page itself got one."""

    url: str
    origin: str
    shard: int
    linker: Linker
    links: list[tuple[str, str, str]]  # Each hop and source, and its URLs with spaces between.
    nofollow: bool = False


class Waiting(StrEnum):
    """Why a host's URLs that are due are not all on the fetch list."""

    ABANDONED = "abandoned"
    PARKED = "parked"
    BUDGET = "budget"


class QueueRow(Struct, omit_defaults=True):
    """A host's due URLs that share a budget. The fetch list takes the best `take` of them."""

    host: str
    shard: int
    budget: str | None
    counted: bool | None  # Under max_urls, the URLs that are already counted queue apart.
    due: int
    take: int
    waiting: Waiting | None = None
    # These two are on the host's first row alone.
    plan: HostPlan | None = None
    expired: list[str] | None = None  # Origins whose expired robots.txt still keeps a URL out.


class HostLinkRow(Struct):
    """Some of the other registered domains that link to an origin."""

    origin: str
    shard: int
    domains: str  # Their shards, with spaces between.


class InlinkRow(Struct):
    """Kept under the order `rank` alone. URLs are held as digests."""

    target: int
    shard: int
    domain: int | None  # The shard of another domain that links to it,
    page: int | None  # or a page of its own domain.


class RankRow(Struct):
    """Under the order `rank`: a URL of the fetch list, with the priority that it has there."""

    url: str
    shard: int
    priority: int


class DamageRow(Struct, omit_defaults=True):
    file: str
    offset: int
    problem: str
    path: str
    shard: int = 0


class ShortTrailerRow(Struct, omit_defaults=True):
    """Records whose length takes in part of their trailer."""

    file: str
    records: int
    shard: int = 0


class SegmentRow(Struct, omit_defaults=True):
    record_id: str  # Of the first segment.
    number: int
    uri: str
    offset: int
    own_id: str = ""
    url: str = ""
    last: bool = False
    hops: str = ""
    generation: int = 0
    shard: int = 0


class Table(NamedTuple):
    row: type[Struct]
    key: str = ""  # Newer rows replace the older ones with their key. With none, they add up.


TABLES = {
    "urls": Table(UrlRow, "url"),
    "servers": Table(ServerRow, "origin"),
    "counts": Table(CountRow, "origin"),
    "queues": Table(QueueRow),
    "attempts": Table(Attempt),
    "outlinks": Table(OutlinkRow),
    "host_links": Table(HostLinkRow),
    "inlinks": Table(InlinkRow),
    "ranks": Table(RankRow),
    "sketches": Table(Sketch),
    "families": Table(FamilyRow, "family"),
    "damage": Table(DamageRow),
    "short_trailers": Table(ShortTrailerRow),
    "segments": Table(SegmentRow),
}


class TableFile(Struct, array_like=True):
    name: str  # Relative to the folder.
    rows: int


class Part(Struct, tag="part", omit_defaults=True):
    """One partition of the tables."""

    number: int
    tables: dict[str, list[TableFile]] = {}  # A base, then its deltas.
    counts: dict[str, int] = {}
    next_due: float = 0  # When the first host on its fetch list may be asked.
    next_host: str = ""
    parked_until: float = 0  # When its first parked host may be.
    divided: bool = False  # As `shard_of` takes it.

    def files(self) -> list[str]:
        return [file.name for files in self.tables.values() for file in files]
