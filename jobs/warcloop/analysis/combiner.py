"""Most pages of a site embed the same files. The mapper adds those links up, to spare the shuffle.

A URL keeps only its first few vias, in sorted order. A later via only adds to its inlinks.
"""

from bisect import insort

from msgspec import Struct

from warcloop import urls
from warcloop.crawldb.routes import Route, RouteKind
from warcloop.crawldb.schema import LINKED_FROM_KEPT

MOST_BYTES = 1 << 20
_ENTRY_BYTES = 500

RoutedLinks = tuple[Route, str, int]  # URLs with spaces between, and the inlinks that each gains.


class _Repeats(Struct, gc=False):
    route: Route
    vias: list[str]
    inlinks: int = 0  # Of the pages that were left out.


class EmbedCombiner:
    def __init__(self) -> None:
        self._seen: dict[tuple[str, ...], _Repeats] = {}
        self.size = 0

    def absorbs(self, route: Route, targets: str, inlinks: int) -> bool:
        """Whether these links need no line of their own, since `take` will give their inlinks."""
        if route.kind != RouteKind.EMBED or not (via := route.via):
            return False
        seed = "via" if route.seed == via else route.seed  # As where an archive has no hop paths.
        key = targets, route.hops, seed, route.source, urls.origin(via)
        if (seen := self._seen.get(key)) is None:
            self._seen[key] = _Repeats(route, [via])
            self.size += sum(map(len, key)) + len(via) + _ENTRY_BYTES
            return False
        vias = seen.vias
        if via in vias or (len(vias) == LINKED_FROM_KEPT and via > vias[-1]):
            seen.inlinks += inlinks
            return True
        insort(vias, via)
        del vias[LINKED_FROM_KEPT:]
        self.size += len(via)
        return False

    def take(self) -> list[RoutedLinks]:
        """What has been absorbed, each under a route that has had a line already."""
        seen, self._seen, self.size = self._seen, {}, 0
        return [(each.route, key[0], each.inlinks) for key, each in seen.items() if each.inlinks]
