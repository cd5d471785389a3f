"""One fetch task: a fetch list in, WARC files out."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial

from msgspec import structs

from warcloop.crawldb.bodies import KnownBodies
from warcloop.errors import WarcloopError
from warcloop.fetcher import descriptors, ftp, whois
from warcloop.fetcher.bytebudget import ByteBudget
from warcloop.fetcher.coordination import Coordination
from warcloop.fetcher.files import WarcFile, WarcFiles
from warcloop.fetcher.hostqueue import HostQueues, PageRenderer
from warcloop.fetcher.http import HttpTransport
from warcloop.fetcher.limiter import IpLimiters
from warcloop.fetcher.listfile import FetchListFile, batches_of
from warcloop.fetcher.lookahead import LookAhead
from warcloop.fetcher.poller import Poller
from warcloop.fetcher.processors import FetchProcessors
from warcloop.fetcher.recorder import Recorder
from warcloop.fetcher.resolver import Resolver
from warcloop.fetcher.response import BufferPool
from warcloop.fetcher.scheduler import RunningQueue, Scheduler
from warcloop.fetcher.session import FetchSession
from warcloop.fetcher.threaded import ThreadedTransport
from warcloop.fetcher.transfers import Transfers, Transport
from warcloop.fetchlist import FetchItem, HostPlan
from warcloop.progress import Progress
from warcloop.settings.model import Settings
from warcloop.settings.sites import Sites
from warcloop.warc.written import Written

PROGRESS_EVERY = 0.25
WAITS_TOLD = 5


def run_task(
    entries: Iterable[HostPlan | FetchItem],
    settings: Settings,
    processors: FetchProcessors,
    *,
    folder: str,
    prefix: str,
    on_written: Callable[[list[Written]], None],
    coordination: Coordination,
    bodies: KnownBodies,
    max_bytes: int | None = None,
    look_ahead: LookAhead | None = None,
    renderer: PageRenderer | None = None,
    pause_unknown: bool = False,
    should_stop: Callable[[], bool] = lambda: False,
    on_progress: Callable[[Progress], None] = lambda _: None,
) -> Iterator[WarcFile]:
    """Gives each file as it is closed. `on_written` is shown each visit, and feeds `look_ahead`.

    No request starts after `round_time`. `should_stop` gives up those in flight at once.
    """
    until = time.monotonic() + settings.round_time
    files = WarcFiles(folder, prefix, settings)

    def show(written: list[Written]) -> None:
        on_written(written)
        if renderer:
            renderer.note(written, files.locate)

    recorder = Recorder(files, settings.warc_size, bodies, show)
    with ExitStack() as stack:
        stack.callback(_close_after_failure, files)
        listed = stack.enter_context(closing(FetchListFile()))
        for batch in batches_of(entries):
            if should_stop():
                return
            listed.add(batch)
        sites = Sites(settings)
        budget = ByteBudget(sites, max_bytes, bodies.site_bytes)
        session = FetchSession(sites, listed, recorder, processors, budget, pause_unknown)

        shares = descriptors.share(budget.connections)
        poller = stack.enter_context(closing(Poller()))
        buffers = BufferPool(files, settings.compression)
        transports = _transports(settings, session, poller, buffers, shares.sockets)
        transfers = Transfers(transports, poller, settings, shares.transfers, shares.sockets)
        stack.callback(transfers.close)
        resolver = stack.enter_context(closing(Resolver[RunningQueue](shares.lookups, poller.wake)))
        queues = HostQueues(session, look_ahead, renderer)
        limiters = IpLimiters[RunningQueue](coordination.tokens, coordination.busy)
        scheduler = Scheduler(queues, transfers, resolver, settings, limiters, until)

        def tell() -> None:
            progress = structs.replace(recorder.progress, total=listed.urls)
            progress.total += look_ahead.added if look_ahead else 0
            progress.bytes, progress.in_flight = transfers.received, len(transfers)
            progress.waiting = scheduler.waits(WAITS_TOLD)
            on_progress(progress)

        told = 0.0
        while not should_stop() and scheduler.step():
            if budget.is_spent:
                scheduler.stop_starting()
            recorder.catch_up()
            coordination.keep_up(scheduler, queues)
            yield from recorder.closed
            recorder.closed.clear()
            if time.monotonic() - told > PROGRESS_EVERY:
                told = time.monotonic()
                tell()
        coordination.busy = limiters.busy()
        recorder.close()
        tell()
        yield from recorder.closed


def _transports(
    settings: Settings, session: FetchSession, poller: Poller, buffers: BufferPool, sockets: int
) -> dict[str, Transport]:
    http = HttpTransport(settings, poller, buffers, sockets)
    files = ThreadedTransport(partial(ftp.prepare, session.credentials), settings, poller, buffers)
    queries = ThreadedTransport(whois.prepare, settings, poller, buffers)
    return {"http": http, "https": http, "ftp": files, "sftp": files, "whois": queries}


def _close_after_failure(files: WarcFiles) -> None:
    """Lets go of the file, so that it can be salvaged. The first error is the one to report."""
    with suppress(WarcloopError):
        files.close()
