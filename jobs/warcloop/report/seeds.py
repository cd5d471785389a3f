"""The seed report: each seed's outcome and cost, with the other cells of its row in the file."""

from collections.abc import Collection, Iterator

from msgspec import Raw, Struct, json

from warcloop import storage
from warcloop.crawldb import seeds
from warcloop.crawldb.views import Row, as_dicts
from warcloop.folder.snapshot import Snapshot
from warcloop.storage.lines import read_lines

MOST_CSV_COLUMNS = 100
_WORST_FIRST = f"list_position({list(seeds.OUTCOMES)}, outcome), seed"


class _Cells(Struct, gc=False):
    url: str
    columns: Raw
    number: int = 0


class SeedBrief(Struct):
    counts: dict[str, int]  # By outcome.
    rows: list[Row]  # The first few, the worst first.

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def troubled(self) -> int:
        return sum(self.counts.get(outcome, 0) for outcome in seeds.TROUBLES)


def table(snapshot: Snapshot) -> str:
    db = snapshot.indexed
    db.engine.create("outcomes", f"from {seeds.outcomes(db)}")
    return f"{_completed(snapshot, 'outcomes')} order by seed"


def headings(snapshot: Snapshot) -> list[str]:
    """Those of the seed files. Empty where they are too many to get a column each."""
    found: dict[str, None] = {}
    for cells in _cells(snapshot):
        found |= dict.fromkeys(json.decode(cells.columns))
        if len(found) > MOST_CSV_COLUMNS:
            return []
    return list(found)


def brief(snapshot: Snapshot, most: int, *, with_costs: bool) -> SeedBrief:
    """Without costs it lists only the seeds in trouble, and needs no index of the archives."""
    if not any(batch.count for batch in snapshot.manifest.seeds):
        return SeedBrief({}, [])
    db = snapshot.indexed if with_costs else snapshot.db
    db.engine.create(
        "by_outcome",
        f"""select outcome, count(*) as seeds, min_by(o, seed, {most}) as earliest
        from {seeds.outcomes(db)} o group by outcome""",
    )
    found = dict(db.engine.run("select outcome, seeds from by_outcome"))
    counts = {outcome: found[outcome] for outcome in seeds.OUTCOMES if outcome in found}
    wanted = "true" if with_costs else f"outcome in {seeds.TROUBLES}"
    if not with_costs and counts.keys().isdisjoint(seeds.TROUBLES):
        return SeedBrief(counts, [])
    select = f"""from (select unnest(earliest, recursive := true) from by_outcome where {wanted})
        order by {_WORST_FIRST} limit {most}"""
    if with_costs:
        shown = {seed for (seed,) in db.engine.run(f"select seed from ({select})")}
        select = f"{_completed(snapshot, f'({select})', shown)} order by {_WORST_FIRST}"
    return SeedBrief(counts, list(as_dicts(db.engine, select)))


def _completed(snapshot: Snapshot, outcomes: str, only: Collection[str] | None = None) -> str:
    db = snapshot.indexed
    rows = (cells for cells in _cells(snapshot) if only is None or cells.url in only)
    newest = f"""(select url as seed, columns from {db.engine.load(_Cells, rows)}
        qualify lead(number) over (partition by url order by number) is null)"""
    sums = ", ".join(f"coalesce({c}, 0) as {c}" for c in ("fetched", "queued", "failed", "bytes"))
    return f"""select seed, outcome, status, final_url, reason, {sums},
        coalesce(columns, '{{}}')::map(text, text) as columns
        from {outcomes} left join {seeds.costs(db, outcomes)} using (seed)
        left join {newest} using (seed)"""


def _cells(snapshot: Snapshot) -> Iterator[_Cells]:
    """In the order in which they were given."""
    decode = json.Decoder(_Cells).decode
    files = (storage.join(snapshot.folder, name) for name in snapshot.manifest.seed_columns)
    for number, line in enumerate(line for uri in files for line in read_lines(uri)):
        cells = decode(line)
        cells.number = number
        yield cells
