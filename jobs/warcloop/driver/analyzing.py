"""One analysis: a pass over what is new, any passes that it asks for, and the commit."""

import logging
import secrets
from collections.abc import Iterable, Sequence
from contextlib import closing
from copy import deepcopy
from functools import cache
from itertools import starmap

from msgspec import Struct, field, json, structs

from warcloop import storage
from warcloop.analysis import plan, revisits, segmented
from warcloop.analysis.context import stored_seeds
from warcloop.analysis.links import describe_processors
from warcloop.analysis.work import (
    AnalysisSpec,
    Forwarded,
    Grant,
    Journal,
    Result,
    SeedFile,
    Totals,
    Unread,
    Wake,
    Work,
)
from warcloop.crawldb import frontier
from warcloop.crawldb.schema import STATES, Part
from warcloop.crawldb.store import CrawlDb
from warcloop.driver import staleness
from warcloop.driver.ticker import Activity, Listener, ticking
from warcloop.driver.workspace import Workspace
from warcloop.folder import integrity, manifest
from warcloop.folder.locations import Locator
from warcloop.folder.manifest import Analysis, SeedBatch
from warcloop.folder.snapshot import (
    format1_work,
    listed_archives,
    unread_archives,
    write_archive_list,
)
from warcloop.mapreduce.analyze import AnalyzeJob
from warcloop.mapreduce.launch import Launcher, Run
from warcloop.rules.scope import Scope
from warcloop.settings import Settings, load
from warcloop.storage import Entry

log = logging.getLogger(__name__)

ROW_WEIGHT = 10  # A stored row or a seed costs about as much as this many bytes of archive.
JOURNAL_WEIGHT = 5  # And so does a byte of a journal.
# Bytes of journals for each partition: about three seconds of a reducer. With fewer, to relabel
# their lines and to divide the tables would cost about as much as more reducers would save.
SMALL_JOURNALS = 6 << 20

_decode = json.Decoder(Result).decode


class _PassResult(Struct):
    """Of one pass."""

    parts: list[Part]
    totals: Totals = field(default_factory=Totals)
    grants: list[Grant] = []
    forwarded: list[Work] = []


def count_partitions(
    unread: Iterable[Entry], seeds: int, base: Analysis | None, slots: int, settings: Settings
) -> int:
    current = len(base.parts) if base else 0
    if base and base.unread:  # The first batch has made room for all.
        return current
    counts = base.counts() if base else {}
    rows = seeds + sum(counts.get(state, 0) for state in STATES)
    weight = plan.weight(unread) + ROW_WEIGHT * rows
    return plan.count_partitions(weight, slots, current, settings.reduce_tasks)


def note_unread(space: Workspace, made: Analysis, unread: list[Entry]) -> None:
    made.unread = f"{manifest.TABLES}/{made.generation:06d}-unread-{secrets.token_hex(4)}.gz"
    made.unread_count = len(unread)
    write_archive_list(space.path(made.unread), unread)


class Batching(Struct):
    """What `analyze` carries from each batch of its archives to the next."""

    deadline: float = 0
    failures: dict[str, str] = {}  # Why each unreadable archive was left.
    counts_failures: bool = False  # Nothing else is left, and they are to count as damage.
    whole: set[str] = set()  # Archives whose splits did not meet.


class Analyzer:
    def __init__(
        self,
        space: Workspace,
        launcher: Launcher,
        as_of: float,
        listener: Listener | None,
        batching: Batching | None = None,
    ) -> None:
        """Without `batching` it reads all that is new, and fails if it cannot."""
        self._space, self._launcher, self._listener, self._as_of = space, launcher, listener, as_of
        state = self._state = space.manifest
        self._settings = load.build(state.settings)
        self._batching, self._left = batching, list[Entry]()
        base = self._base = (
            None if staleness.must_read_all(self._settings, space) else state.analysis
        )
        # All batches are one generation, so the last one finds what any of them left to read again.
        is_resumed = bool(base and base.unread)
        self._generation = state.analysis.generation + (not is_resumed) if state.analysis else 1
        self._parts = base.parts if base else []
        self._totals = deepcopy(base.totals) if base else Totals()
        self._scope_file = base.scope if base else ""
        self._scope = Scope(self._settings.scope or "any")
        if base:
            self._scope = Scope.from_bytes(storage.read_bytes(space.path(base.scope)))

    def run(self, journals: Sequence[Journal] = ()) -> None:
        """`journals` stand for the WARCs of the newest round, which must be the only unread one."""
        base, state = self._base, self._state
        batches = state.seeds[base.seeds if base else 0 :]
        widened = self._add_to_scope(batches)
        if widened or not base:
            self._store_scope()
        rejudge = widened or not base or base.settings != state.settings
        if base and structs.replace(base.cutoffs, failures=state.cutoffs.failures) != state.cutoffs:
            rejudge = True
        if base and self._batching and base.as_of != self._as_of:
            rejudge = True
        outcome = self._first_pass(batches, rejudge, journals if base else ())
        work = [] if self._left else self._rereads(outcome)
        # Which pages stand in for seeds shows only once all the archives are read.
        adopts_all = bool(self._batching and base and self._adopts and not self._left)
        while True:  # It ends, since a pass only ever shortens routes and widens the scope.
            self._parts = outcome.parts
            self._totals.merge(outcome.totals)
            grants = [grant for grant in outcome.grants if grant.via or not self._left]
            widened, work = self._grant(grants) or adopts_all, work + outcome.forwarded
            if not work and not widened:
                break
            count, adopts_all = len(self._parts), False
            outcome, work = self._pass([work[n::count] for n in range(count)], count, widened), []
        self._commit()

    @property
    def _adopts(self) -> bool:
        return self._state.adopt and self._scope.mode not in ("any", "embeds")

    def _add_to_scope(self, batches: list[SeedBatch]) -> bool:
        scope, changed = self._scope, False
        for batch in batches:
            for prefix, accept in batch.prefixes:
                changed |= scope.add_prefix(prefix, accept)
            if scope.mode not in ("any", "embeds"):
                for seed in stored_seeds(self._space.path(batch.file)):
                    # Another crawl's embeds are wanted, but say nothing of the scope.
                    if seed.verdict in ("seed", "link"):
                        changed |= scope.add_seed(seed.url)
        return changed

    def _grant(self, grants: Iterable[Grant]) -> bool:
        scope, changed = self._scope, False
        for grant in sorted(grants):
            url, via = grant.url, grant.via
            changed |= scope.add_redirect(via, url) if via else scope.add_seed(url)
        if changed:
            self._store_scope()
        return changed

    def _store_scope(self) -> None:
        self._scope_file = f"{self._prefix()}scope-{secrets.token_hex(4)}.json"
        storage.write_bytes(self._space.path(self._scope_file), self._scope.to_bytes())

    def _prefix(self) -> str:
        return f"{manifest.TABLES}/{self._generation:06d}-"

    def _open(self, parts: list[Part]) -> closing[CrawlDb]:
        return closing(CrawlDb(self._space.folder, parts, self._launcher.scratch))

    def _first_pass(
        self, batches: list[SeedBatch], rejudge: bool, journals: Sequence[Journal]
    ) -> _PassResult:
        base, state, space = self._base, self._state, self._space
        extras: list[Work] = [SeedFile(space.path(batch.file)) for batch in batches if batch.count]
        if base and base.format1:
            extras += format1_work(space.folder, state, with_index=True)
        seeds = sum(batch.count for batch in batches)
        new_cutoff = not base or base.cutoffs != state.cutoffs
        if not journals:
            return self._read_archives(extras, seeds, rejudge, new_cutoff)
        # What a WARC of images costs a reducer shows in its journal, and not in its own size.
        size, slots = sum(storage.size(each.uri) for each in journals), self._launcher.slots
        is_small = size < SMALL_JOURNALS * len(self._parts)
        weighed = [Entry("", 0 if is_small else JOURNAL_WEIGHT * size)]
        partitions = count_partitions(weighed, seeds, base, slots, self._settings)
        tasks = plan.with_extras([], [*extras, *journals], min(slots, partitions))
        return self._pass(tasks, partitions, rejudge, new_cutoff)

    def _read_archives(
        self, extras: list[Work], seeds: int, rejudge: bool, new_cutoff: bool
    ) -> _PassResult:
        """All that are unread, or the next batch of them."""
        base, state, space = self._base, self._state, self._space
        slots, batching = self._launcher.slots, self._batching or Batching()
        unread = unread_archives(space.folder, state, base)
        partitions = count_partitions(unread, seeds, base, slots, self._settings)
        archives: Sequence[Entry] = unread
        if batching.counts_failures:
            archives, unread = [], []
            extras += starmap(Unread, batching.failures.items())
        elif self._batching:
            total = plan.weight(listed_archives(space.folder, state.archives))
            readable = [entry for entry in unread if entry.uri not in batching.failures]
            archives = plan.first_batch(readable, plan.batch_weight(total, slots))
        size = sum(entry.size for entry in unread)
        while True:
            tasks = plan.tasks_of(archives, slots, self._settings.map_tasks, batching.whole)
            tasks = plan.with_extras(tasks, extras, slots)
            outcome = self._pass(tasks, partitions, rejudge, new_cutoff, size)
            totals = outcome.totals
            left = {each.uri for each in totals.unread}
            batching.failures |= {each.uri: each.problem for each in totals.unread if each.problem}
            torn = plan.torn(totals.split_bounds) - left
            if not torn and not any(each.is_begun for each in totals.unread):
                break
            # The output holds a part of some file, which cannot be taken back out of it.
            log.info("reading this batch again, as %s was read in part", min(torn or left))
            batching.whole |= torn
            archives = [entry for entry in archives if entry.uri not in batching.failures]
        totals.split_bounds, totals.unread = [], []
        done = {entry.uri for entry in archives} - left
        self._left = [entry for entry in unread if entry.uri not in done]
        return outcome

    def _rereads(self, first: _PassResult) -> list[Work]:
        """Records that only now can be read whole: segmented ones, and revisits' originals."""
        base, space = self._base, self._space
        locator = Locator(space.folder, self._state)

        @cache
        def locate(uri: str) -> str:
            place = locator.find(uri) if uri else None  # Format 1 kept no location.
            if not place:
                log.warning("%s is missing, so revisits of it give no links", uri or "an archive")
            return place or ""

        has_new_archives = base and (base.unread or base.archives < len(self._state.archives))
        with self._open(first.parts) as db:
            work: list[Work] = list(segmented.joins(db, self._generation))
            if first.totals.distant_revisits or (
                has_new_archives and self._totals.distant_revisits
            ):
                work += revisits.new_originals(db, self._generation, locate)
        return work

    def spec(self, partitions: int) -> AnalysisSpec:
        space, state = self._space, self._state
        return AnalysisSpec(
            settings=state.settings,
            as_of=self._as_of,
            partitions=partitions,
            generation=self._generation,
            sources=state.sources,
            restored={} if self._batching else self._totals.processors,
            cutoffs=state.cutoffs,
            follow_links=state.kind != "fetch",
            divided=state.kind == "analyze",
            adopt=self._adopts,
            folder=space.folder,
            lease=space.token,
            board=space.path(manifest.WORK, f"progress-{secrets.token_hex(4)}"),
            scratch=self._launcher.scratch if self._launcher.on_this_machine() else "",
            output=self._prefix(),
            scope=space.path(self._scope_file),
            in_batches=bool(self._batching),
            deadline=self._batching.deadline if self._batching else 0,
        )

    def _pass(
        self,
        tasks: Sequence[list[Work]],
        partitions: int,
        rejudge: bool,
        new_cutoff: bool = False,
        size: int = 0,
    ) -> _PassResult:
        state = self._state
        # A partition that gets no line keeps its files.
        woken = [part.number for part in self._parts if part.parked_until]
        if rejudge or new_cutoff or partitions != len(self._parts):
            woken = list(range(partitions))
        tasks = [task for task in tasks if task] or [[]]
        tasks[0].append(Wake(woken))
        spec = self.spec(partitions)
        spec.previous, spec.rejudge, spec.new_cutoff = self._parts, rejudge, new_cutoff
        parts, outcome = dict(enumerate(self._parts)), _PassResult([])
        run = Run(AnalyzeJob, spec, tasks, partitions, small=len(tasks) == partitions == 1)
        with ticking(self._listener, Activity("analyze", len(state.rounds), size), spec.board):
            for result in map(_decode, self._launcher.run(run)):
                if isinstance(result, Part):
                    parts[result.number] = result
                elif isinstance(result, Grant):
                    outcome.grants.append(result)
                elif isinstance(result, Forwarded):
                    outcome.forwarded.append(result)
                else:
                    outcome.totals.merge(result)
        outcome.parts = [parts[number] for number in range(partitions)]
        return outcome

    def _commit(self) -> None:
        state, totals = self._state, self._totals
        made = Analysis(
            generation=self._generation,
            as_of=self._as_of,
            parts=self._parts,
            scope=self._scope_file,
            totals=totals,
            settings=state.settings,
            cutoffs=state.cutoffs,
            links=staleness.links_digest(self._settings, state),
            archives=len(state.archives),
            seeds=len(state.seeds),
            rounds=len(state.rounds),
        )
        if self._left:
            note_unread(self._space, made, self._left)
        if totals.processors or state.fetch_processors:
            fetched = state.fetch_processors
            made.processors = describe_processors(self._settings, state.sources, totals, fetched)
        counts = made.counts()
        new = counts.get("listed_new", 0)
        beyond = frontier.over_budget(self._settings.max_urls, counts.get("counted", 0), new)
        made.due = counts.get("listed", 0) - beyond
        with self._open(self._parts) as db:
            made.cut = frontier.find_cut(db, new - beyond) if beyond else None
            made.incomplete = 0 if self._left else sum(1 for _ in segmented.incomplete(db))
        if frontier.is_spent(counts, self._settings.max_bytes):
            made.cut, made.due = frontier.NOTHING, 0
        state.format, state.analysis = manifest.FORMAT, made
        if state.rounds and not state.rounds[-1].urls:
            state.rounds[-1].urls = {name: counts[name] for name in STATES if counts.get(name)}
        integrity.note_checksums(self._space.folder, state)
        self._space.commit()
        self._space.prune()
