"""Bringing a partition's `urls` and `counts` up to date with new observations.

The engine finds the URLs that may have changed, and the rules judge them. Most URLs are only
linked to, by routes of one kind. The rules are asked once for all such URLs that they cannot tell
apart, and the rows never enter Python. Any other URL has its facts merged, and is judged by itself.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any

from msgspec import Struct, json, structs

from warcloop import urls
from warcloop.analysis import inlinks, shuffle
from warcloop.analysis.grants import Grants
from warcloop.crawldb import counts, rows
from warcloop.crawldb.engine import RowSpool, columns
from warcloop.crawldb.history import Attempt, History
from warcloop.crawldb.robots import RobotsView
from warcloop.crawldb.routes import Linker, Route, RouteKind
from warcloop.crawldb.rows import UrlFacts
from warcloop.crawldb.schema import UrlRow, UrlStatus
from warcloop.crawldb.servers import ServerFacts
from warcloop.crawldb.states import ScopeDecision, StateRules
from warcloop.crawldb.store import PartWriter, origin_sql
from warcloop.settings.sites import SiteSettings

_ORIGIN = origin_sql("url")
_ROUTE = "kind, hops, via, seed, source"
_STATUS = ", ".join(columns(UrlStatus))
_STATUSES_KEPT = 1000
_URL_TAGS = ("links", "attempts", "histories", "outlinks")
# What a row that Python is given about a URL holds, in the order of merging.
_SERVER, _STORED, _INLINK, _ATTEMPT, _HISTORY, _OUTLINKS, _ALL_URLS = range(7)


_Server = tuple[str, ServerFacts, dict[SiteSettings, RobotsView]]  # From its root URL.


class Promotion(Struct):
    """A page whose stored links are owed a better route."""

    url: str
    linker: Linker


class _Inlink(Struct, gc=False):
    route: Route
    vias: list[str]
    inlinks: int


class _Answer(Struct, gc=False):
    subject: str  # A URL, or an origin that stands for its URLs.
    shape: str
    shard: int
    number: int


class _NumberedStatus(UrlStatus, kw_only=True, omit_defaults=True, gc=False):
    number: int


_decode_facts = json.Decoder(ServerFacts).decode
_decode_row = json.Decoder(UrlRow).decode
_decode_inlink = json.Decoder(_Inlink).decode
_decode_attempt = json.Decoder(Attempt).decode
_decode_history = json.Decoder(History).decode
_decode_linker = json.Decoder(Linker).decode


class UrlUpdate:
    def __init__(self, db: PartWriter, rules: StateRules, grants: Grants, promote: bool) -> None:
        self._db, self._engine, self._rules, self._grants = db, db.engine, rules, grants
        self._promote, self._shard = promote, shuffle.origin_shards(db.part.divided)
        self.promotions = RowSpool(db.engine, Promotion)
        self._unasked: _Server = (" ", ServerFacts(), {})
        # The last two, since the end of a URL's rows shows only in the row after them.
        self._servers = [self._unasked]

    def run(self, spools: dict[str, RowSpool], stale: str) -> None:
        """`stale` is a condition on the stored rows that must be judged again in any case."""
        db, engine, stored = self._db, self._engine, self._db.table("urls")
        stale = stale if stale and db.rows("urls") else "false"
        if stale == "false" and not any(spools[tag].rows for tag in _URL_TAGS):
            return
        stands_out = "true" if self._rules.reads_paths else self._rules.stands_out
        inlinks.group_links(engine, spools["links"], stands_out)
        engine.create("visits", _visits(spools))
        touched = f"(select url, origin from found union all select url, {_ORIGIN} from visits)"
        # The origins let the engine skip most of a large table without reading its URLs.
        near = f"(from {stored} semi join (select distinct origin from {touched}) using (origin))"
        has_old = engine.create("old", f"from {near} semi join {touched} using (url)")
        untouched = f"(from {stored} anti join old using (url) where {stale})"
        apart = "(select url from old union all select url from visits)"

        merged = self._merge(apart, f"(from {untouched} where routes is not null)")
        new = self._judge_alike(f"""(
            select url, origin, stands_out, shape, {_ROUTE}, found.inlinks,
                case when vias != [via] then vias end as linked_from
            from found anti join {apart} using (url) join links using (route)
            left join shared using (url) where not has_kinds)""")
        selects = [f"from {merged.relation()}", new]
        if stale != "false":
            plain = f"(from {untouched} where routes is null)"
            again = f"""(select url, origin, {stands_out} as stands_out, {inlinks.SHAPE} as shape,
                {_ROUTE}, inlinks, linked_from, struct_pack({_STATUS}) as before from {plain})"""
            selects.append(f"""select * exclude (before) from ({self._judge_alike(again)})
                where before is distinct from struct_pack({_STATUS})""")
        if delta := db.add_unknown("urls", " union all by name ".join(f"({s})" for s in selects)):
            replaced = f"(from (from old union all from {untouched}) semi join {delta} using (url))"
            counts.update(db, delta, replaced if has_old or stale != "false" else None)

    def _judge_alike(self, plain: str) -> str:
        """Adds a status to a relation of URLs that have one route and no history."""
        servers = self._db.table("servers")
        keyed = f"""(select * exclude (stands_out, has_rules),
                if(stands_out or has_rules, url, origin) as subject
            from {plain} left join (select origin, has_rules from {servers}) using (origin))"""
        questions = f"""select if(subject = origin, origin || '/', subject) as url,
            if(subject = origin, {_ALL_URLS}, {_INLINK}) as tag, shape as text
            from (select distinct subject, origin, shape from {keyed})"""
        answers, statuses = RowSpool(self._engine, _Answer), RowSpool(self._engine, _NumberedStatus)
        judge, origin, root, shard = self._rules.judge, "", " ", 0
        numbers: dict[tuple[Any, ...], int] = {}  # Of the latest statuses, which are mostly alike.
        for url, tag, shape in self._with_servers(questions):
            if not url.startswith(root):
                origin = urls.origin(url)
                root, shard = origin + "/", self._shard(origin)
            status, _ = judge(url, _route_of(shape), None, self._robots(url))
            if (key := structs.astuple(status)) not in numbers:
                if len(numbers) > _STATUSES_KEPT:
                    numbers.clear()
                numbers[key] = statuses.rows
                statuses.add(_NumberedStatus(number=statuses.rows, **structs.asdict(status)))
            answers.add(_Answer(origin if tag == _ALL_URLS else url, shape, shard, numbers[key]))
        return f"""select * exclude (subject, shape, number)
            from {keyed} join {answers.relation()} using (subject, shape)
            join {statuses.relation()} using (number)"""

    def _merge(self, apart: str, stale: str) -> RowSpool:
        """The changed rows, of the URLs that are judged by themselves."""
        items = f"""
            select url, {_STORED} as tag, to_json(r) as text
                from (from old union all from {stale}) r
            union all select url, {_INLINK}, to_json({{
                route: struct_pack({_ROUTE}),
                vias: coalesce(vias, if(via = '', [], [via])),
                inlinks: if(route = best, total, 0)
            }}) from (
                select url, vias, route as best, inlinks as total,
                    unnest(coalesce(routes, [route])) as route
                from (
                    from found where has_kinds
                    union all from found semi join {apart} using (url) where not has_kinds
                ) left join shared using (url)
            ) join links using (route)
            union all from visits"""
        changed = RowSpool(self._engine, UrlRow)
        for url, alike in groupby(self._with_servers(items), itemgetter(0)):
            facts, stored = _gather(url, alike)
            if facts.routes or (facts.history and facts.history.latest):
                status, decision = self._rules.judge(
                    url, facts.routes, facts.history, self._robots(url)
                )
                self._grants.note(facts, bool(decision.role))
                self._note_promotion(facts, decision)
                row = rows.to_row(facts, status, decision, self._shard(urls.origin(url)))
                if not stored or row != _decode_row(stored):
                    changed.add(row)
        return changed

    def _note_promotion(self, facts: UrlFacts, decision: ScopeDecision) -> None:
        history = facts.history
        if not (self._promote and history and history.linker):
            return
        found, best = history.linker, rows.best_linkers(facts, decision, self._rules)
        better = [linker for linker in best if found.improved(linker) != found]
        for linker in better:
            if linker not in (history.promoted or ()):
                self.promotions.add(Promotion(facts.url, linker))
        history.promoted = better or history.promoted

    def _with_servers(self, items: str) -> Iterator[Any]:
        """Rows of `url`, `tag` and `text`, in order. Meanwhile `_robots` learns their servers."""
        found = self._engine.stream(f"""
            with items as materialized ({items})
            from (
                from items
                union all select origin, {_SERVER}, facts::text from {self._db.table("servers")}
                    where origin in (select {_ORIGIN} from items)
            ) order by if(tag = {_SERVER}, url || '/', url), tag""")
        for row in found:
            if row[1] == _SERVER:
                self._servers = [self._servers[-1], (row[0] + "/", _decode_facts(row[2]), {})]
            else:
                yield row

    def _robots(self, url: str) -> RobotsView:
        for root, facts, views in self._servers:  # noqa: B007
            if url.startswith(root):
                break
        else:
            _, facts, views = self._unasked
        site = self._rules.sites.at(url)
        if site not in views:
            views[site] = self._rules.robots_view(facts, site)
        return views[site]


@lru_cache(maxsize=1024)
def _route_of(shape: str) -> list[Route]:
    kind, hops, barred = shape.split(" ", 2)
    return [Route(RouteKind(int(kind)), hops, source=barred)]


def _visits(spools: dict[str, RowSpool]) -> str:
    return f"""
        select keys[1] as url, {_ATTEMPT} as tag, json::text as text from (
            select json, json ->> ['url', 'origin'] as keys from {spools["attempts"].objects()}
        ) where keys[2] != ''
        union all select url, {_HISTORY}, history from {spools["histories"].relation()}
        union all select distinct url, {_OUTLINKS}, linker from {spools["outlinks"].relation()}"""


def _gather(url: str, items: Iterator[Any]) -> tuple[UrlFacts, str | None]:
    """Also the URL's stored row, as JSON."""
    facts, stored = UrlFacts(url), None
    for _, tag, text in items:
        if tag == _INLINK:
            link = _decode_inlink(text)
            facts.add_routes([link.route], link.vias, link.inlinks)
        elif tag == _ATTEMPT:
            attempt = _decode_attempt(text)
            attempt.url = attempt.origin = attempt.archive = ""  # The row and the table say these.
            attempt.shard = attempt.generation = 0
            facts.add_history(History.of(attempt, urls.is_robots(url)))
        elif tag == _STORED:
            row, stored = _decode_row(text), text
            facts = UrlFacts(url, row.inlinks, row.all_routes(), row.vias(), row.history)
        elif tag == _HISTORY:
            facts.add_history(_decode_history(text))
        else:
            facts.add_history(History(linker=_decode_linker(text)))
            assert facts.history
            facts.history.promoted = None  # The new links have not had it.
    return facts, stored
