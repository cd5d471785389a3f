"""Reading format 1, whose tables are sorted, gzipped lines. Its rows become observations.

A line of `hosts` is a host, a tab and JSON. A line of `urls` has these, with tabs between: host and
URL, state, flags, rank, deciding route, reason, inlinks, the history as JSON, and then each route.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, convert, json, structs

from warcloop import storage, urls
from warcloop.analysis import shuffle
from warcloop.analysis.work import AnalysisSpec, Format1Part, Totals, Work
from warcloop.crawldb.history import Attempt, History
from warcloop.crawldb.routes import TRANSCLUSIONS, Linker, PageRole, Route, RouteKind
from warcloop.crawldb.schema import DamageRow, OutlinkRow, SegmentRow, ServerRow, ShortTrailerRow
from warcloop.crawldb.servers import ServerFacts
from warcloop.storage.lines import read_lines

_FILES = ("urls", "hosts", "seeds", "released", "index", "highlights")
_ROLES = {RouteKind.SEED: PageRole.SEED, RouteKind.EMBED: PageRole.INSIDE}


class Format1Tables(Struct):
    """What the manifest says of them."""

    parts: list[dict[str, Any]]
    damaged: list[DamageRow] = []
    short_trailers: dict[str, int] = {}
    segments: list[SegmentRow] = []

    def files(self, *, nonempty: bool = False) -> set[str]:
        """Only a partition with no hosts has empty files."""
        parts = [part for part in self.parts if part.get("counts") or not nonempty]
        return {part[name] for part in parts for name in _FILES if part.get(name)}

    def work(self, folder: str, held: list[str] | None) -> list[Work]:
        """`held` names the archives that are read again for the index."""
        trailers = [ShortTrailerRow(*pair) for pair in self.short_trailers.items()]
        parts = [
            Format1Part(
                storage.join(folder, part["urls"]), storage.join(folder, part["hosts"]), held
            )
            for part in self.parts
        ]
        parts[0].damage, parts[0].short_trailers = self.damaged, trailers
        parts[0].segments = self.segments
        return list(parts)


def upgrade_manifest(plain: dict[str, Any]) -> dict[str, Any]:
    """As format 2's, but with no partition, and with the old ones under `format1`."""
    if made := plain.get("analysis"):
        totals = made["totals"]
        lists = {key: totals.pop(key) for key in Format1Tables.__struct_fields__ if key in totals}
        totals.get("processors", {}).pop("scope", None)  # The scope check was a processor.
        made["format1"], made["parts"] = lists | {"parts": made["parts"]}, []
        made["incomplete"] = len({part["record_id"] for part in lists.get("segments", ())})
    return plain


def observations(
    work: Format1Part, spec: AnalysisSpec, output: shuffle.Output, totals: Totals
) -> Iterator[str]:
    for row in (*work.damage, *work.short_trailers, *work.segments):
        output.add(row)
    for line in read_lines(work.hosts):
        for origin, server in json.decode(line.partition("\t")[2]).get("servers", {}).items():
            if server["facts"]:
                facts = convert(server["facts"], ServerFacts, str_keys=True)
                shard = output.shard(origin)
                totals.servers.merge(facts.counters())
                output.add(ServerRow(origin, shard, facts), shard)
        yield from output.take()
    held = None if work.held is None else set(work.held)
    for line in read_lines(work.urls):
        key, _, _, _, _, _, count, history, *found = line[:-1].split("\t")
        url, inlinks = key.partition(" ")[2], int(count)
        if history:
            _add_history(url, json.decode(history), held, output)
        for route in map(_route, found):
            output.add_links(route, (url,), inlinks)
            inlinks = 0
            if spec.follow_links:
                _add_outlink(url, route, output)
        yield from output.take()


def _route(text: str) -> Route:
    """From `KLLL HOPS VIA SOURCE`: a digit for the kind, and the length of the hop path."""
    head, hops, via, source = (text + "   ").split(" ", 3)
    kind, source = RouteKind(int(head[0])), source.rstrip()
    if source.startswith("depth: more than"):  # Depth is now judged with the scope.
        kind, source = RouteKind.LINK, ""
    return Route(kind, hops, via, via if len(hops) == 1 else "", source)


def _add_outlink(url: str, route: Route, output: shuffle.Output) -> None:
    """A URL's best routes are all that is left of its pages' links."""
    if not (route.via and route.hops) or route.kind >= RouteKind.BARRED:
        return
    hop = route.hops[-1]
    role = _ROLES.get(route.kind, PageRole.OUTSIDE if hop in TRANSCLUSIONS else PageRole.INSIDE)
    linker, origin = Linker(route.hops[:-1], "", role), urls.origin(route.via)
    if linker.may_improve(hop):
        shard = output.shard(origin)
        output.add(OutlinkRow(route.via, origin, shard, linker, [(hop, route.source, url)]), shard)


def _add_history(
    url: str, plain: dict[str, Any], held: set[str] | None, output: shuffle.Output
) -> None:
    def attempt(visit: dict[str, Any] | None, kind: str) -> Attempt | None:
        if visit is None:
            return None
        kind = kind or ("response" if visit.get("size") else "metadata")
        found = convert(visit | {"role": visit.get("verdict"), "type": kind}, Attempt)
        if held is not None and found.warc not in held and kind != "metadata":
            output.add(structs.replace(found, url=url))
        return found

    history = History(
        plain.get("attempts", 0),
        plain.get("paid", False),
        attempt(plain.get("response"), "response"),
        attempt(plain.get("revisit"), "revisit"),
        attempt(plain.get("listed"), ""),
        [failure for visit in plain.get("setbacks", ()) if (failure := attempt(visit, ""))],
    )
    output.add(shuffle.UrlHistory(url, history), output.shard(urls.origin(url)))
