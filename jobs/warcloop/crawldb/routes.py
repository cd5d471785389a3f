"""Routes: the ways in which a URL was reached, and which of them count. No I/O."""

from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from itertools import groupby
from operator import attrgetter

from msgspec import Struct

from warcloop.fetchlist import Role
from warcloop.rules import hops as hop_paths

_KIND = attrgetter("kind")
TRANSCLUSIONS = "ERX"
SEED_ROUTES_KEPT = 4  # Each redirect of a seed may widen the scope.
DEPTH_UNIT = 1 << 31  # A priority is the depth in these units, plus the length of the hop path.


class RouteKind(IntEnum):
    """What follows from the linking page. The scope can still grow, so it is asked later."""

    SEED = 0  # A seed, or its redirect.
    EMBED = 1  # Wanted wherever it lives.
    LINK = 2  # Wanted if the scope covers it.
    BARRED = 3  # Not to be followed; the route's source says why.
    MENTION = 4  # Only named by a record that is no capture.


class PageRole(IntEnum):
    """What a page is to the crawl, which decides how far its embeds and redirects are followed."""

    PREREQUISITE = 0
    OUTSIDE = 1
    INSIDE = 2
    SEED = 3


ROLE_OF: dict[RouteKind, Role] = {
    RouteKind.SEED: "seed",
    RouteKind.EMBED: "embed",
    RouteKind.LINK: "link",
    RouteKind.MENTION: "link",
}
KIND_OF: dict[Role, RouteKind] = {
    "seed": RouteKind.SEED,
    "embed": RouteKind.EMBED,
    "link": RouteKind.LINK,
    "prerequisite": RouteKind.EMBED,
}


class Route(Struct, frozen=True, omit_defaults=True, gc=False):
    kind: RouteKind
    hops: str = ""
    via: str = ""
    seed: str = ""  # Empty where the archive does not say, and where the URL is the seed itself.
    source: str = ""  # What found the link, such as `a@href`.


@lru_cache(maxsize=1 << 12)
def priority(hops: str) -> int:
    """Lower is fetched first: the least depth, then the shortest hop path."""
    return hop_paths.depth(hops) * DEPTH_UNIT + len(hops)


@lru_cache(maxsize=1 << 12)
def distance(hops: str, seed: str) -> int:
    """As `priority`, but a route whose seed is known is the shorter of two that tie."""
    return 2 * priority(hops) + bool(hops and not seed)


def order(route: Route) -> tuple[int, str, str, str, str]:
    """A total order, the shortest first. Extending two routes by one hop keeps their order."""
    return distance(route.hops, route.seed), route.hops, route.seed, route.via, route.source


@lru_cache(maxsize=1 << 12)
def nesting(kind: RouteKind, hops: str) -> int:
    """Only so many embeds in a row are followed, so the shortest route may not reach furthest."""
    return hop_paths.nesting(hops) if kind in (RouteKind.EMBED, RouteKind.LINK) else 0


def unbeaten(routes: Iterable[Route]) -> list[Route]:
    """The shortest, and each that is less nested than all those that are shorter."""
    kept: list[Route] = []
    for route in sorted(routes, key=order):
        if not kept or nesting(route.kind, route.hops) < nesting(kept[-1].kind, kept[-1].hops):
            kept.append(route)
    return kept


def best(routes: Iterable[Route]) -> list[Route]:
    """Those that a URL keeps, by kind."""
    kept = []
    for kind, alike in groupby(sorted(set(routes), key=_KIND), _KIND):
        ordered = sorted(alike, key=order)
        kept += ordered[:SEED_ROUTES_KEPT] if kind == RouteKind.SEED else unbeaten(ordered)
    return kept


@lru_cache(maxsize=1 << 12)
def link_kind(hops: str, page: PageRole, nofollow: bool) -> tuple[RouteKind, str]:
    """Of the links that a hop path ends in, and the reason if they are barred."""
    hop = hops[-1]
    if hop not in TRANSCLUSIONS:
        if nofollow:
            return RouteKind.BARRED, "nofollow: the page that links to it says so"
        return RouteKind.LINK, ""
    if hop == "R" and page == PageRole.PREREQUISITE:
        return RouteKind.BARRED, "scope: the redirect of a robots.txt or a login"
    if hop_paths.is_endless(hops):
        return (
            RouteKind.BARRED,
            f"depth: too many {'redirects' if hop == 'R' else 'embeds'} in a row",
        )
    if not hop_paths.may_transclude(hops) or page < PageRole.INSIDE:
        return RouteKind.LINK, ""
    return RouteKind.SEED if hop == "R" and page == PageRole.SEED else RouteKind.EMBED, ""


class Linker(Struct, frozen=True, array_like=True, gc=False):
    """A page as its links' routes see it."""

    hops: str
    seed: str
    role: PageRole

    def route(self, url: str, hop: str, source: str, nofollow: bool) -> Route:
        """To a link of the page at `url`."""
        hops = hop_paths.extend(self.hops, hop)
        kind, barred = link_kind(hops, self.role, nofollow)
        return Route(kind, hops, url, self.seed if self.hops else url, barred or source)

    def may_improve(self, hop: str) -> bool:
        """Whether a shorter route to the page, or a better role, could change such a link's."""
        if self.role == PageRole.PREREQUISITE:
            return False
        best_role = PageRole.SEED if hop == "R" else PageRole.INSIDE
        return bool(self.hops) or (hop in TRANSCLUSIONS and self.role < best_role)

    def improved(self, other: "Linker") -> "Linker":
        is_shorter = distance(other.hops, other.seed) < distance(self.hops, self.seed)
        is_less_nested = hop_paths.nesting(other.hops) < hop_paths.nesting(self.hops)
        better = other if is_shorter or is_less_nested else self
        return Linker(better.hops, better.seed, max(self.role, other.role))
