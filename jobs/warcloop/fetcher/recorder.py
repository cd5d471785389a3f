"""Writes the visits of a task, and hands them on."""

import time
from collections.abc import Callable
from math import inf

from warcloop import times
from warcloop.crawldb.bodies import KnownBodies
from warcloop.fetcher import drafts
from warcloop.fetcher.drafts import Draft
from warcloop.fetcher.exchange import Reply
from warcloop.fetcher.files import WarcFile, WarcFiles
from warcloop.fetcher.hosts import HostState
from warcloop.fetchlist import FetchItem
from warcloop.progress import Progress
from warcloop.warc.metadata import FetchMetadata
from warcloop.warc.payload import MAX_BLOCK
from warcloop.warc.record import Record
from warcloop.warc.spool import Spool
from warcloop.warc.writer import Block
from warcloop.warc.written import Written

_BATCH = 8
_BATCH_SECONDS = 0.02  # The longest that a visit waits for its batch to fill.
_MOST_WAITING = 4 << 20  # Bytes of responses.
_MOST_UNREAD, _MOST_UNREAD_BYTES, _UNREAD_SECONDS = 256, 8 << 20, 0.25


class Recorder:
    """Writes visits in small batches, and hands them on in large ones.

    Repeating one step keeps it in the CPU's cache. That saves the mapper a quarter of its time.
    """

    def __init__(
        self,
        files: WarcFiles,
        warc_size: int,
        bodies: KnownBodies,
        on_written: Callable[[list[Written]], None],
    ) -> None:
        self.closed: list[WarcFile] = []  # For the task to hand on.
        self.progress, self._bodies = Progress(), bodies
        self._files, self._warc_size, self._on_written = files, warc_size, on_written
        self._waiting: list[tuple[FetchItem, FetchMetadata, Reply | None, float]] = []
        self._size, self._due = 0, inf
        self.unread: dict[HostState, int] = {}  # Each host's tries that are not yet handed on.
        self._written: list[Written] = []
        self._written_size, self._written_due = 0, inf

    def record(self, item: FetchItem, visit: FetchMetadata, reply: Reply | None = None) -> None:
        self._count(visit)
        self._waiting.append((item, visit, reply, reply.started if reply else times.now()))
        # A visit is on disk before its host is asked again.
        wait = min(_BATCH_SECONDS, reply.request.delay / 2) if reply else _BATCH_SECONDS
        self._due = min(self._due, time.monotonic() + wait)
        if reply:
            self.unread[reply.request.host] = self.unread.get(reply.request.host, 0) + 1
        if reply and reply.response:
            self._size += reply.response.block.size
            # A block's temporary file is gone once its reply has been dealt with.
            if self._size > _MOST_WAITING or reply.response.block.file:
                self._write_waiting()
                self._hand_on_if_full()

    def catch_up(self) -> None:
        """To be called often, for a kill loses what is still waiting."""
        now = time.monotonic()
        if len(self._waiting) >= _BATCH or now >= self._due:
            self._write_waiting()
            self._hand_on_if_full()
        if now >= self._written_due:
            self.flush()

    def close(self) -> None:
        self.flush()
        self._close_file()

    def flush(self) -> None:
        """Writes every visit, and hands it on."""
        self._write_waiting()
        written, self._written, self.unread = self._written, [], {}
        self._written_size, self._written_due = 0, inf
        if written:
            self._on_written(written)

    def record_rendering(self, url: str, block: bytes, date: float) -> None:
        self._write_waiting()
        self._write([drafts.of_rendering(url, block, date)])
        self.flush()

    def _hand_on_if_full(self) -> None:
        if len(self._written) >= _MOST_UNREAD or self._written_size > _MOST_UNREAD_BYTES:
            self.flush()

    def _write_waiting(self) -> None:
        batch = []
        for item, visit, reply, date in self._waiting:
            if reply and reply.request.dns_record:
                batch.append(Draft(*reply.request.dns_record, ["response"]))
            batch.append(drafts.of_visit(item, visit, reply, date, self._bodies))
        self._waiting, self._size, self._due = [], 0, inf
        if batch:
            self._write(batch)

    def _write(self, batch: list[Draft]) -> None:
        files, compress = self._files, self._files.compress
        packed = [
            (
                b"".join(map(compress, draft.before)),
                draft.block.member(
                    draft.header, files.compress_packed if draft.is_packed else compress
                ),
                b"".join(map(compress, draft.after)),
            )
            for draft in batch
        ]
        for draft, members in zip(batch, packed, strict=True):
            types = draft.types if files.is_open else ["warcinfo", *draft.types]
            offset, length = files.add(*members)
            block = draft.block
            data = _read_back(block) if block.file else block.view
            record = Record(draft.header, data, files.name, offset, length, http=draft.http)
            self._written.append(Written(record, types, draft.metadata, draft.request))
            self._written_size += block.size
            ends_visit = "metadata" in draft.types  # A DNS record stays with the visit after it.
            if files.size >= self._warc_size and ends_visit:
                files.flush()
                self._close_file()
        files.flush()
        self._written_due = min(self._written_due, time.monotonic() + _UNREAD_SECONDS)

    def _close_file(self) -> None:
        if closed := self._files.close():
            self.closed.append(closed)

    def _count(self, visit: FetchMetadata) -> None:
        progress = self.progress
        progress.requests += visit.tries > 0
        if visit.verdict != "prerequisite" and visit.outcome not in ("retry", "challenged"):
            progress.done += 1
            progress.errors += visit.outcome == "failed"


def _read_back(block: Block) -> Spool:
    """As much of a large block as a reader keeps."""
    spool = Spool(MAX_BLOCK)
    for piece in block.inflated():
        spool.write(piece)
        if spool.overflowed:
            break
    spool.size = block.size
    return spool
