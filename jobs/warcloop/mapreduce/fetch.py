"""The fetch job, which only maps.

Alone: `python -m warcloop.mapreduce.fetch -r inline --warc-dir DIR SEED_FILE...`
"""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from typing import Any

from mrjob.compat import jobconf_from_env
from mrjob.step import MRStep
from msgspec import Struct, field, json

from warcloop import storage, times
from warcloop.analysis.captures import of_written
from warcloop.analysis.journal import journaling
from warcloop.analysis.mapper import Mapper
from warcloop.analysis.work import AnalysisSpec, Journal
from warcloop.crawldb import frontier
from warcloop.crawldb.bodies import KnownBodies
from warcloop.crawldb.frontier import Cut
from warcloop.crawldb.known import KnownDomains, new_domains
from warcloop.crawldb.schema import Part
from warcloop.crawldb.store import CrawlDb
from warcloop.errors import UsageError
from warcloop.fetcher import task
from warcloop.fetcher.coordination import Coordination
from warcloop.fetcher.files import WarcFile
from warcloop.fetcher.hostqueue import PageRenderer
from warcloop.fetcher.lookahead import LookAhead
from warcloop.fetcher.processors import FetchProcessors
from warcloop.fetchlist import REQUESTS_PER_ADDRESS, FetchItem, HostPlan
from warcloop.folder import manifest
from warcloop.folder.locations import Locator
from warcloop.folder.mailbox import TaskMailbox
from warcloop.folder.warcnames import OPEN, attempt_prefix, fetch_name
from warcloop.mapreduce import alone, fetchinput, signals
from warcloop.mapreduce.fetchinput import Share
from warcloop.mapreduce.job import LineJob, result_line
from warcloop.mapreduce.node import DriverGone
from warcloop.processing import plugins
from warcloop.progress import Progress
from warcloop.settings import load
from warcloop.settings.sites import Sites
from warcloop.warc.written import Written

STOP_GRACE = 20  # Seconds in which an orphaned task may close its WARC.


class FetchSpec(Struct, kw_only=True, omit_defaults=True):
    settings: dict[str, Any]
    staging: str  # Where the WARCs are written.
    name: str  # What their names begin with.
    cut: Cut | None = None
    pause_unknown: bool = False  # Any host may have been asked just now, with no record of it.
    sources: dict[str, str] = {}  # The text of users' processor files.
    restored: dict[str, Any] = {}  # Their checkpoint, from earlier rounds.
    # Without a folder the job stands alone: it finishes its WARCs, and prints each visit.
    folder: str = ""
    analysis: AnalysisSpec | None = None  # Of the analysis that will follow.
    look_ahead: bool = False
    urls_per_host: int | None = None  # What max_urls leaves look-ahead, for each listed host.
    max_bytes: int | None = None  # Each task's share of what is left.
    all_parts: list[Part] = []  # For asking about domains that are not on a task's list.
    lease: str = ""
    board: str = ""
    mailbox: str = ""
    tokens: int = 0  # Of every address, that a task begins with.
    busy_addresses: dict[str, float] = {}
    scratch: str = ""  # For temporary files, where the tasks run on the driver's machine.


class FetchResult(Struct):
    warcs: list[storage.Entry] = []
    journal: Journal | None = None
    progress: Progress = field(default_factory=Progress)
    sha256: dict[str, str] = {}  # By the name that each WARC has once it is committed.
    processors: dict[str, Any] = {}
    busy_addresses: dict[str, float] = {}


class FetchJob(LineJob):
    SAVES_WHEN_STOPPED = True

    def configure_args(self) -> None:
        super().configure_args()
        self.add_passthru_arg("--warc-dir", help="where to put the WARCs")

    def steps(self) -> list[Any]:
        return [MRStep(mapper=self.map_lines)]

    def map_lines(self, lines: Iterable[str]) -> Iterator[str]:
        spec = self._spec()
        if spec.analysis:
            (share,) = (json.decode(line, type=Share) for line in lines if line.strip())
            yield result_line("result", self._fetch_share(spec, spec.analysis, share))
        else:
            yield from self._fetch_alone(spec, fetchinput.plain_list(lines))

    def _fetch_share(self, spec: FetchSpec, analysis: AnalysisSpec, share: Share) -> FetchResult:
        """The mapper of the next analysis reads each visit, and shows look-ahead its links."""
        mapper, result = Mapper(analysis), FetchResult()
        uri = storage.join(spec.staging, f"{attempt_prefix('journal', share.task)}.gz")
        with (
            closing(CrawlDb(spec.folder, share.parts, spec.scratch or None)) as db,
            closing(CrawlDb(spec.folder, spec.all_parts, spec.scratch or None)) as whole,
            closing(KnownDomains()) as known,
            closing(KnownBodies()) as bodies,
            closing(TaskMailbox(spec.mailbox, share.task)) as mailbox,
            journaling(mapper, uri, storage.join(spec.folder, manifest.WARCS)) as read,
            ExitStack() as stack,
        ):
            # With look-ahead off, it only notes which hosts have work for the next round.
            ahead = LookAhead(mapper.rules, known, spec.urls_per_host)
            mapper.watch_links(ahead.offer, ahead.families.note)
            # An earlier attempt may have given up some of its tokens.
            tokens = 0 if _is_retried() else spec.tokens
            part = Coordination(
                mailbox, tokens, spec.busy_addresses, lambda: ahead.deferred | known.backlog
            )
            settings, renderer = mapper.rules.settings, None
            # A budget is spent in an order that only the frontier knows.
            if spec.look_ahead and settings.max_urls is None and settings.max_bytes is None:
                part.while_downloading = lambda: ahead.take_up_domains(
                    lambda domains: new_domains(whole, set(filter(share.owns, domains)))
                )
            if settings.renders:
                from warcloop.browser.renderer import Renderer

                state = manifest.read(spec.folder)
                assert state, "the driver commits before it launches a fetch"
                renderer = Renderer(mapper.rules, whole, Locator(spec.folder, state), ahead.claim)
                stack.callback(renderer.close)

            def entries() -> Iterator[HostPlan | FetchItem]:
                known.load_queues(db, share.where, settings.max_per_host)
                bodies.load(db, share.where, settings)
                listed = frontier.fetch_list(db, spec.cut, share.where)
                if spec.look_ahead or renderer:  # Rendering takes its budget from `ahead` too.
                    yield from ahead.count(listed)
                    yield from known.load(db, share.where, mapper.rules, ahead.listed)
                else:
                    yield from listed
                db.engine.recycle()

            follows = ahead if spec.look_ahead else None
            for file in self._fetch(
                spec, share.task, entries(), read, follows, part, bodies, result, renderer
            ):
                name = storage.name(file.uri).removesuffix(OPEN)
                result.warcs.append(storage.Entry(name, file.size))
                result.sha256[name] = file.sha256
            mailbox.close(part.last_report() if spec.tokens < REQUESTS_PER_ADDRESS else None)
        result.journal, result.busy_addresses = Journal(uri, analysis.partitions), dict(part.busy)
        return result

    def _fetch_alone(self, spec: FetchSpec, listed: Iterable[FetchItem]) -> Iterator[str]:
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n") as printed:

            def read(written: list[Written]) -> None:
                for found in filter(None, map(of_written, written)):
                    printed.write(result_line("visit", fetchinput.visit_row(found.capture)))

            for file in self._fetch(
                spec, 0, listed, read, None, Coordination(), KnownBodies(), FetchResult()
            ):
                storage.move(file.uri, file.uri.removesuffix(OPEN))
                printed.write(result_line("warc", file.uri.removesuffix(OPEN)))
            printed.seek(0)
            yield from printed

    def _fetch(
        self,
        spec: FetchSpec,
        number: int,
        listed: Iterable[HostPlan | FetchItem],
        read: Callable[[list[Written]], None],
        ahead: LookAhead | None,
        coordination: Coordination,
        bodies: KnownBodies,
        result: FetchResult,
        renderer: PageRenderer | None = None,
    ) -> Iterator[WarcFile]:
        settings = load.build(spec.settings)
        users = plugins.load_processors(settings, spec.sources)
        processors = FetchProcessors(users, Sites(settings), spec.restored)

        def note(progress: Progress) -> None:
            result.progress = progress

        with (
            self.watching(spec.folder, spec.lease, STOP_GRACE) as orphaned,
            self.posting(spec.board, str(number), lambda: result.progress),
            signals.deferred() as caught,
        ):
            yield from task.run_task(
                listed,
                settings,
                processors,
                folder=spec.staging,
                prefix=attempt_prefix(spec.name, number),
                on_written=read,
                bodies=bodies,
                max_bytes=spec.max_bytes,
                look_ahead=ahead,
                renderer=renderer,
                coordination=coordination,
                # An earlier attempt may have asked these hosts a moment ago.
                pause_unknown=spec.pause_unknown or _is_retried(),
                should_stop=lambda: bool(caught) or orphaned.is_set(),
                on_progress=note,
            )
            result.processors = processors.stop()
        if orphaned.is_set():
            raise DriverGone(spec.folder)

    def run_job(self) -> None:
        spec = self._spec()
        settings = load.build(spec.settings)
        if self.options.runner in (None, "inline", "local"):
            load.check_local(settings)
        serial = self.options.runner in (None, "inline")
        count = settings.fetch_tasks or (1 if serial else os.cpu_count() or 1)
        alone.run(self, spec, fetchinput.shard(self.options.args or ["-"], count))

    def _spec(self) -> FetchSpec:
        if self.options.spec:
            return self.read_spec(FetchSpec)
        if not self.options.warc_dir:
            raise UsageError("say where the WARCs go, with --warc-dir")
        settings = alone.read_settings(self.options.config)
        return FetchSpec(
            settings=load.to_plain(settings),
            sources=plugins.collect_sources(settings),
            staging=storage.absolute(self.options.warc_dir),
            name=fetch_name(settings.warc_prefix, times.now()),
        )


def _is_retried() -> bool:
    return not jobconf_from_env("mapreduce.task.attempt.id", "_0").endswith("_0")


if __name__ == "__main__":
    FetchJob.main()
