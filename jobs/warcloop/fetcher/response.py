"""A response as it arrives: its bytes on their way into a WARC block, with secrets masked."""

import contextlib
import re
from hashlib import sha1

from warcloop.fetcher.descriptors import exhausted
from warcloop.fetcher.files import WarcFiles, write_error
from warcloop.fetcher.redaction import Mask, hide_cookies
from warcloop.warc import payload
from warcloop.warc.chunks import BodyPart
from warcloop.warc.http import HttpHead
from warcloop.warc.spool import Spool
from warcloop.warc.writer import Block, label

STEP = 128 << 10  # By how much a body grows before the pool is asked about it again.
LARGEST_IN_MEMORY = 4 << 20
MEMORY_FOR_BODIES = 16 << 20

_FRAMING = re.compile(rb"^(?:content-(?:encoding|length)|transfer-encoding)\s*:.*\n", re.I | re.M)


class BufferPool:
    """Decides which bodies in flight stay in memory, and which go to a temporary file."""

    def __init__(self, files: WarcFiles, level: int) -> None:
        self._files, self._level = files, level
        self._held: dict[Block, int] = {}

    def add(self, block: Block, data: bytes) -> None:
        """An OSError means that there is no descriptor for the file. A full disk fails the task."""
        try:
            block.add(data)
            if not block.file and block.size > self._held.get(block, 0) + STEP:
                self._held[block] = block.size
                if block.size > LARGEST_IN_MEMORY or sum(self._held.values()) > MEMORY_FOR_BODIES:
                    del self._held[block]
                    block.spill(self._files.temporary_file(), self._level)
        except OSError as error:
            if exhausted(error):
                raise
            raise write_error(f"a temporary file in {self._files.scratch}", error) from error

    def release(self, block: Block) -> None:
        self._held.pop(block, None)
        if block.file:
            # Closing flushes bytes that nobody will read, perhaps to a full disk.
            with contextlib.suppress(OSError):
                block.file.close()


class Response:
    """`write` takes the body. After `finish` the rest can be read."""

    def __init__(
        self, head: HttpHead, pool: BufferPool | None, secrets: set[str] | None, keep_body: bool
    ) -> None:
        """With no `pool` the block stays in memory. With `secrets`, cookies are hidden too."""
        self.head = self.stored_head = head  # As it came, and as it is recorded.
        self.received = 0  # Bytes of the body.
        self.digest = ""
        self._pool, self._payload = pool, sha1()
        self._mask = None if secrets is None else Mask(secrets)
        # It may hold secrets, and is compressed though we asked otherwise.
        self._packed = bool(self._mask and set(head.codings) - {"chunked"})
        self._kept: Spool | None = None  # Unmasked: a login form wants its tokens back as they are.
        if keep_body or self._packed:
            self._kept = Spool(payload.MAX_BLOCK if keep_body else LARGEST_IN_MEMORY)
        self._cut = False
        if self._mask and head.raw:
            raw = self._mask.apply(hide_cookies(head.raw))
            self.stored_head = HttpHead(head.status, raw, len(raw), whole=True)
        self.block = Block(self.stored_head.raw)

    @property
    def redacted(self) -> bool:
        return self.stored_head.raw != self.head.raw or bool(self._mask and self._mask.used)

    def write(self, parts: list[BodyPart]) -> None:
        self.received += sum([len(data) for data, _ in parts])
        if self._kept:
            self._kept.write(b"".join([data for data, _ in parts]))
        self._store(self._mask.feed(parts, last=False) if self._mask else parts, self._pool)

    def finish(self, cut: bool) -> bool:
        """False if masking has cost the body its end."""
        self._cut, whole = cut, True
        if self._mask:
            self._store(self._mask.feed([], last=True), None)
            whole = not self._packed or self._mask_unpacked(self._mask)
        self.digest = label(self._payload.digest())
        return whole

    def body(self, limit: int) -> bytes:
        """Decoded, and not masked. Only with `keep_body`."""
        return self._decode(limit).data

    def stored_body(self) -> bytes:
        """Decoded, as a reader of the WARC gets it. Only with `keep_body`."""
        body = self.body(payload.MAX_BODY)
        return self._mask.apply(body) if self._mask else body

    def close(self) -> None:
        self._kept = None
        if self._pool:
            self._pool.release(self.block)

    def _decode(self, limit: int) -> payload.Body:
        assert self._kept
        return payload.decode(self._kept, 0, self.head.codings, limit, short=self._cut)

    def _store(self, parts: list[BodyPart], pool: BufferPool | None) -> None:
        for data, is_payload in parts:
            if is_payload:
                self._payload.update(data)
        data = b"".join([data for data, _ in parts])
        if pool:
            pool.add(self.block, data)
        else:
            self.block.add(data)

    def _mask_unpacked(self, mask: Mask) -> bool:
        """Stores the body uncompressed if, and only if, that is the way to mask a secret in it."""
        plain = self._decode(payload.MAX_BODY)
        masked = mask.apply(plain.data)
        if masked == plain.data:
            return True
        lines = _FRAMING.sub(b"", self.stored_head.raw).rstrip(b"\r\n")
        raw = b"%b\r\nContent-Length: %d\r\n\r\n" % (lines, len(masked))
        if self._pool:
            self._pool.release(self.block)
        self.stored_head = HttpHead(self.head.status, raw, len(raw), whole=True)
        self.block, self._payload = Block(raw + masked), sha1(masked)
        return not plain.over_limit
