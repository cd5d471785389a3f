"""Turns each try, and each refusal, into its WARC records."""

import time
from collections import deque
from itertools import repeat, starmap
from math import inf

from msgspec import Struct

from warcloop import times
from warcloop.archive import writer
from warcloop.archive.capture import Capture, describe
from warcloop.archive.header import Header
from warcloop.archive.record import Record
from warcloop.archive.visit import Visit
from warcloop.archive.writer import Block
from warcloop.fetcher.exchange import Reply
from warcloop.fetcher.files import WarcFile, WarcFiles
from warcloop.fetchlist import Previous, Seed
from warcloop.policy import robots
from warcloop.progress import Progress

_PROFILES = "http://netpreserve.org/warc/1.1/revisit/"
_REDACTED = "WARC-Redacted: secrets\r\n"
_BATCH = 8
_PATIENCE = 0.02  # Seconds that a batch is given to fill.
_MOST_WAITING = 4 << 20  # Bytes, with each visit's own objects counted as:
_VISIT_SIZE = 8 << 10


class _Draft(Struct, gc=False):
    """A visit's records, before they are compressed."""

    seed: Seed
    visit: Visit
    reply: Reply | None
    kinds: list[str]
    headers: list[bytes]
    blocks: list[Block]

    @property
    def main(self) -> int:
        """With no response, it is the metadata that stands for the visit."""
        return int(self.kinds[0] == "request")


class Recorder:
    """Visits wait here and are written a few at a time, between two looks at the sockets.

    So a burst of replies does not lengthen its hosts' pauses, and each stage of the writing runs
    in a loop, which keeps its code in the CPU's cache.
    """

    def __init__(self, files: WarcFiles, warc_size: int, describing: bool) -> None:
        """With `describing`, `written` gets each visit as a reader of the WARC would see it."""
        self.written: list[Capture | WarcFile] = []  # For the task to hand on.
        self.progress = Progress()
        self._files, self._warc_size, self._describing = files, warc_size, describing
        self._waiting: deque[tuple[Seed, Visit, Reply | None, float]] = deque()
        self._size, self._due = 0, inf

    @property
    def behind(self) -> bool:
        """Whether it is time to call `write_some`."""
        return len(self._waiting) >= _BATCH or time.monotonic() > self._due

    def record(self, seed: Seed, visit: Visit, reply: Reply | None = None) -> None:
        self._count(visit)
        self._waiting.append((seed, visit, reply, reply.started if reply else times.now()))
        self._size += _size(reply)
        self._due = min(self._due, time.monotonic() + _PATIENCE)
        # A block's temporary file is gone once its reply has been dealt with.
        spilled = reply and reply.response and reply.response.block.file
        while self._size > (0 if spilled else _MOST_WAITING):
            self.write_some()

    def close(self) -> None:
        try:
            while self._waiting:
                self.write_some()
        finally:
            if closed := self._files.close():
                self.written.append(closed)

    def write_some(self) -> None:
        batch = [self._waiting.popleft() for _ in range(min(_BATCH, len(self._waiting)))]
        self._size -= sum([_size(reply) for _, _, reply, _ in batch])
        if not self._waiting:
            self._due = inf
        files = self._files
        drafts = list(starmap(_draft, batch))
        packed = [
            list(map(Block.member, d.blocks, d.headers, repeat(files.compress))) for d in drafts
        ]
        places = []
        for draft, members in zip(drafts, packed, strict=True):
            offset = files.write(members)[draft.main]
            places.append((files.name, offset, files.size >= self._warc_size and files.close()))
        for draft, (name, offset, closed) in zip(drafts, places, strict=True):
            if self._describing:
                self.written.append(_describe(draft, name, offset))
            if closed:
                self.written.append(closed)

    def _count(self, visit: Visit) -> None:
        progress = self.progress
        progress.requests += visit.tries > 0
        if visit.verdict != "prerequisite" and visit.outcome not in ("retry", "challenged"):
            progress.done += 1
            progress.errors += visit.outcome == "failed"


def _size(reply: Reply | None) -> int:
    return _VISIT_SIZE + (reply.response.block.size if reply and reply.response else 0)


def _draft(seed: Seed, visit: Visit, reply: Reply | None, date: float) -> _Draft:
    draft = _Draft(seed, visit, reply, [], [], [])
    shared = f"WARC-Target-URI: {seed.url}\r\nWARC-Date: {times.to_iso(date)}\r\n"
    for kind, more, block in _parts(seed, visit, reply):
        own_id = writer.new_record_id()
        fields = f"WARC-Type: {kind}\r\nWARC-Record-ID: {own_id}\r\n{shared}{more}"
        if not draft.kinds:
            shared += f"WARC-Concurrent-To: {own_id}\r\n"
        draft.kinds.append(kind)
        draft.headers.append(block.header(fields))
        draft.blocks.append(block)
    return draft


def _describe(draft: _Draft, file: str, offset: int) -> Capture:
    visit, reply = draft.visit, draft.reply
    head = reply.response.stored_head if reply and reply.response else None
    start = b"".join(draft.blocks[0].parts) if visit.robots_for else head.raw if head else b""
    record = Record(Header.from_bytes(draft.headers[draft.main]), start, file, offset)
    capture = describe(draft.seed.url, record, visit)
    capture.records = tuple(draft.kinds)
    if visit.robots_for and head and head.status < 300:
        capture.robots_text = robots.to_text(record.body(robots.MAX_BYTES + 1).data)
    return capture


def _parts(seed: Seed, visit: Visit, reply: Reply | None) -> list[tuple[str, str, Block]]:
    """Each record's type, own fields and block. The metadata ends a whole visit."""
    parts = []
    if reply and (response := reply.response):
        assert response.stored_head
        fields = "Content-Type: application/http; msgtype=response\r\n"
        fields += f"WARC-IP-Address: {reply.address}\r\n" if reply.address else ""
        fields += _REDACTED if response.redacted else ""
        if visit.outcome == "fetched" and (revisit := _revisit(seed, reply)):
            parts.append(("revisit", fields + revisit, Block(response.stored_head.raw)))
        else:
            fields += f"WARC-Payload-Digest: {response.digest}\r\n"
            fields += f"WARC-Truncated: {reply.truncated}\r\n" if reply.fault else ""
            parts.append(("response", fields, response.block))
    metadata = ("metadata", "Content-Type: application/warc-fields\r\n", Block(visit.to_block()))
    if reply and reply.sent:
        fields = "Content-Type: application/http; msgtype=request\r\n"
        fields += _REDACTED if reply.request.redacted else ""
        parts.append(("request", fields, Block(reply.request.recorded)))
    return [*parts, metadata]


def _revisit(seed: Seed, reply: Reply) -> str:
    """The fields of a revisit record, or nothing where the response says something new."""
    earlier = seed.previous
    if not earlier or not reply.response or reply.fault or reply.request.in_memory:
        return ""
    if reply.status == 304 and reply.request.conditional:
        return _refer(seed.url, earlier, "server-not-modified")
    # A redirect's news is in its head.
    same = (reply.status, reply.response.digest) == (earlier.status, earlier.digest)
    if same and reply.response.received:
        return _refer(seed.url, earlier, "identical-payload-digest")
    return ""


def _refer(url: str, earlier: Previous, profile: str) -> str:
    fields = {
        "WARC-Profile": _PROFILES + profile,
        "WARC-Refers-To": earlier.record_id and f"<{earlier.record_id.strip('<>')}>",
        "WARC-Refers-To-Target-URI": url,
        "WARC-Refers-To-Date": times.to_iso(earlier.date),
        "WARC-Payload-Digest": earlier.digest,
    }
    return "".join(
        f"{k}: {value}\r\n" for k, value in fields.items() if value and value.isprintable()
    )
