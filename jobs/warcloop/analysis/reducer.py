"""The reduce side: a partition's observations are merged into its stored tables.

The stored rows are never shuffled, and only those that change are written.
"""

import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter

from msgspec import Struct, json

from warcloop import storage
from warcloop.analysis import shuffle, traps
from warcloop.analysis.context import rules_of
from warcloop.analysis.grants import Grants
from warcloop.analysis.update import UrlUpdate
from warcloop.analysis.work import AnalysisSpec, Forwarded, Result, Totals
from warcloop.crawldb import frontier, ranking
from warcloop.crawldb.engine import RowSpool
from warcloop.crawldb.routes import Linker
from warcloop.crawldb.schema import TABLES, OutlinkRow, Part, ServerRow
from warcloop.crawldb.servers import ServerFacts
from warcloop.crawldb.store import PartWriter
from warcloop.storage.lines import read_lines, write_lines

# These tables have no key, and need no merging. `sketches` are added once they are learned from.
_KEPT_AS_THEY_COME = [
    tag for tag in shuffle.TAGS if tag in TABLES and not TABLES[tag].key and tag != "sketches"
]
_decode_facts = json.Decoder(ServerFacts).decode
_decode_outlinks = json.Decoder(OutlinkRow).decode
_decode_linker = json.Decoder(Linker).decode


class _Origin(Struct):
    origin: str


class Reducer:
    def __init__(self, spec: AnalysisSpec, number: int, folder: str) -> None:
        self._spec, self._number, self._folder = spec, number, folder
        self._rules = rules_of(spec)
        stored = Part(number, divided=spec.divided)
        if spec.previous:
            stored = spec.previous[number % len(spec.previous)]
        self._db = PartWriter(folder, stored, spec.output, spec.scratch or None)
        self._awaits_cutoff = "awaits_cutoff" in stored.counts
        self._grants = Grants(self._rules.scope, spec.adopt, spec.follow_links)
        self._totals: list[Totals] = []  # Of the journals that it reads.

    def reduce(self, lines: Iterable[str]) -> Iterator[Result]:
        spec, db = self._spec, self._db
        with closing(db):
            if 0 < len(spec.previous) < spec.partitions:
                db.keep_share(self._number, spec.partitions)
            spools = self._spool(lines)
            changed_robots = self._merge_servers(spools["servers"])
            for table in _KEPT_AS_THEY_COME:
                if spools[table].rows:
                    db.add(table, f"from {spools[table].relation()}", spools[table].rows)
            stale = [f"origin in (select origin from {changed_robots})"] if changed_robots else []
            stale += ["awaits_cutoff"] if spec.new_cutoff and self._awaits_cutoff else []
            stale += filter(None, [traps.learn(db, self._rules, spools["sketches"])])
            promotions = self._update(spools, "true" if spec.rejudge else " or ".join(stale))
            if self._rules.settings.order == "rank":
                ranking.add_inlinks(db, spools["links"])
            with open(db.engine.new_path(), "w+", encoding="utf-8", newline="\n") as others:
                # A page's better route is passed on to its links, and so on until none improves.
                while promotions.rows:
                    promotions = self._update(
                        self._spool(self._promoted(promotions, others.write)), ""
                    )
                if others.tell():
                    others.seek(0)
                    yield self._forward(others)
            traps.cut(db, self._rules)
            frontier.plan(db, self._rules)
            db.publish()
            db.engine.recycle()
        yield from self._totals
        yield from self._grants.found
        yield db.part

    def _spool(self, lines: Iterable[str]) -> dict[str, RowSpool]:
        spools = {tag: RowSpool(self._db.engine, row) for tag, row in shuffle.TAGS.items()}
        self._add_lines(lines, spools)
        return spools

    def _add_lines(self, lines: Iterable[str], spools: dict[str, RowSpool]) -> None:
        for line in lines:
            _, tag, text = line.split("\t", 2)
            if tag in spools:
                spools[tag].add_line(text.encode())
            elif tag == shuffle.JOURNAL:
                self._add_lines(read_lines(json.decode(text)), spools)
            elif tag == shuffle.TOTALS:
                self._totals.append(json.decode(text, type=Totals))

    def _update(self, spools: dict[str, RowSpool], stale: str) -> RowSpool:
        update = UrlUpdate(self._db, self._rules, self._grants, self._spec.follow_links)
        with self._db.engine.joining_as_written():
            update.run(spools, stale)
        return update.promotions

    def _merge_servers(self, new: RowSpool) -> str | None:
        """Gives the servers whose robots.txt may allow other URLs than it did."""
        db, rules = self._db, self._rules
        if not new.rows and not (self._spec.new_cutoff and db.rows("servers")):
            return None
        wanted = (
            f"origin in (select origin from new) or (awaits_cutoff and {self._spec.new_cutoff})"
        )
        rows = db.engine.stream(f"""
            with new as (from {new.relation()})
            select origin, shard, facts, robots from {db.table("servers")} where {wanted}
            union all select origin, shard, facts, '' from new order by origin""")
        merged, changed = RowSpool(db.engine, ServerRow), RowSpool(db.engine, _Origin)
        for (origin, shard), alike in groupby(rows, itemgetter(0, 1)):
            facts, before = ServerFacts(), ""
            for _, _, text, fingerprint in alike:
                facts.merge(_decode_facts(text))
                before = before or fingerprint
            row = ServerRow(origin, shard, facts, rules.robots_fingerprint(facts))
            row.has_rules = bool(facts.robots and facts.robots.text)
            row.awaits_cutoff = facts.robots_trouble is not None
            row.shares_cookies, row.failed_tries = (
                facts.shares_cookies,
                sum(facts.failures.values()),
            )
            merged.add(row)
            if row.robots != before:
                changed.add(_Origin(origin))
        if merged.rows:
            db.add("servers", f"from {merged.relation()}", merged.rows)
        return changed.relation() if changed.rows else None

    def _promoted(self, promotions: RowSpool, forward: Callable[[str], object]) -> Iterator[str]:
        """This partition's lines for the links of promoted pages. The others' are forwarded."""
        output, own = shuffle.Output(self._spec), shuffle.label(self._number)
        rows = self._db.engine.stream(f"""
            select to_json(o), p.linker from {self._db.table("outlinks")} o
            join {promotions.relation()} p using (url)""")
        for text, better in rows:
            row = _decode_outlinks(text)
            improved = row.linker.improved(_decode_linker(better))
            for hop, source, targets in row.links:
                link = (row.url, hop, source, row.nofollow)
                if (route := improved.route(*link)) != row.linker.route(*link):
                    output.add_links(route, targets.split(" "))
            for line in output.take():
                if line.startswith(own):
                    yield line
                else:
                    forward(line)

    def _forward(self, lines: Iterable[str]) -> Forwarded:
        name = f"{self._spec.output}forwarded-{self._number:05d}-{secrets.token_hex(4)}.gz"
        write_lines(uri := storage.join(self._folder, name), lines)
        return Forwarded(uri)
