"""Tells the payload of a chunked body from its framing, however it is cut up (RFC 9112, 7.1)."""

import re
from enum import Enum, auto

BodyPart = tuple[bytes, bool]  # Bytes of the body, and whether they are payload.

MAX_LINE = 16 << 10  # As in Chromium.
_SIZE_LINE = re.compile(rb"[ \t]*0*([0-9a-fA-F]{1,16})[ \t]*(?:;[^\n]*)?\r?\n")
_LONGEST_BARE_SIZE = 17


class ChunkState(Enum):
    SIZE = auto()  # Before a chunk's size line.
    DATA = auto()  # Within a chunk, up to the line end that follows it.
    TRAILER = auto()  # After the last chunk: the payload is whole.
    DONE = auto()
    BROKEN = auto()  # The framing broke down, and the rest is taken for payload.


_SIZE, _DATA, _TRAILER, _DONE, _BROKEN = ChunkState  # Looking one up in its class is slow.


class ChunkParser:
    def __init__(self) -> None:
        self.state = _SIZE
        self.chunks = 0  # Whole ones, without the last.
        self._left = 0  # Of the current chunk's data.
        self._line = b""  # Held back until it is whole.

    def feed(self, data: bytes) -> list[BodyPart]:
        """What follows the end of the message is left out."""
        data, self._line = self._line + data, b""
        parts, at, size = [], 0, len(data)
        while at < size and self.state is not _DONE:
            if self._left:
                end = min(at + self._left, size)
                self._left -= end - at
                parts.append((data[at:end], True))
            elif self.state is _BROKEN:
                end = size
                parts.append((data[at:], True))
            else:
                end = data.find(b"\n", at, at + MAX_LINE) + 1
                if not end and size - at < MAX_LINE:
                    self._line = data[at:]
                    break
                line = data[at : (end := end or at + MAX_LINE)]
                parts.append((line, not self._take_line(line)))
            at = end
        return parts

    def finish(self) -> list[BodyPart]:
        """The start of a line that never ended."""
        line, self._line = self._line, b""
        if not line:
            if self.state is _DATA and not self._left:
                self._take_line(line)
            return []
        if self.state is _SIZE and len(line) <= _LONGEST_BARE_SIZE:
            return [(line, False)]
        return [(line, not self._take_line(line))]

    def _take_line(self, line: bytes) -> bool:
        """False if it is no framing."""
        if self.state is _SIZE and (size := _SIZE_LINE.fullmatch(line)):
            self._left = int(size[1], 16)
            self.state = _DATA if self._left else _TRAILER
        elif self.state is _DATA and not line.strip(b"\r\n"):
            self.state, self.chunks = _SIZE, self.chunks + 1
        elif self.state is _TRAILER and not line.strip():
            self.state = _DONE
        # A text that merely starts with 0 is no empty body.
        elif self.state is not _TRAILER or not (self.chunks or b":" in line):
            self.state = _BROKEN
        return self.state is not _BROKEN
