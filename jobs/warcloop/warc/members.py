"""The compression around records: gzip members or zstd frames, and finding one after damage."""

import io
from collections.abc import Callable, Iterator
from typing import BinaryIO

import zstandard

from warcloop.warc import decoders
from warcloop.warc.decoders import DECODE_ERRORS, FEED, GZIP_MAGIC, ZSTD_MAGIC, Decoder

MAX_DICTIONARY = 16 * 2**20
ZSTD_DICTIONARY_MAGIC = b"\x5d\x2a\x4d\x18"

CHUNK = 2**20  # A member that decodes to less comes as one chunk.

_READ = 256 * 1024
_FEED = 16 * 1024  # Enough for most members, and no more, since the decoder copies the rest.
# Compressors copy input unchanged only in stretches shorter than this. So a run of members that
# is this long belongs to the file itself, and not to an archive in a payload.
_LONGEST_COPY = 129 * 1024

# Decoded bytes, the offset of their member, and its end if they are its last (else 0).
Chunk = tuple[bytes, int, int]


class BrokenError(Exception):
    """No sound member is at `offset`."""

    def __init__(self, offset: int, problem: str, *, cut: bool = False) -> None:
        self.offset = offset
        self.problem = problem
        self.cut = cut  # The file ended first; nothing was found wrong before that.


class Source:
    """Reads by offset from a stream, or from a stretch of it, a large block at a time."""

    def __init__(self, stream: BinaryIO, start: int = 0, size: int | None = None) -> None:
        self._stream = stream
        self._start = start
        self._limit = size
        self._data = b""
        self._at = 0
        self._ends_file = False

    @property
    def size(self) -> int:
        if self._limit is None:
            self._limit = self._stream.seek(0, io.SEEK_END)
        return self._limit

    def read(self, offset: int, count: int) -> bytes:
        """Fewer than `count` bytes only at the end."""
        index = offset - self._at
        if index < 0 or (index + count > len(self._data) and not self._ends_file):
            # What is held is not read again: a step back costs a remote stream a new request.
            held = self._data[index:] if index >= 0 else b""
            wanted = max(count, _READ)
            self._data = held + self._fetch(offset + len(held), wanted)
            self._ends_file = len(self._data) < len(held) + wanted
            self._at, index = offset, 0
        return self._data[index : index + count]

    def _fetch(self, offset: int, count: int) -> bytes:
        if self._limit is not None:
            count = min(count, self._limit - offset)
        if count <= 0:
            return b""
        if self._stream.tell() != self._start + offset:
            self._stream.seek(self._start + offset)
        return self._stream.read(count)

    def find(self, needle: bytes, offset: int) -> int | None:
        while len(data := self.read(offset, FEED)) >= len(needle):
            if (index := data.find(needle)) >= 0:
                return offset + index
            offset += len(data) - len(needle) + 1
        return None


class Members:
    """A file as a series of compressed members."""

    name: str
    unit: str
    magic: bytes

    def __init__(self, source: Source) -> None:
        self.source = source

    def chunks(self, offset: int) -> Iterator[Chunk]:
        """Decode from the member at `offset` to the end of the file, or raise BrokenError."""
        read = self.source.read
        new_decoder = self._decoders()
        while data := read(offset, _FEED):
            if not data.startswith(self.magic) and not self._is_other_member(data):
                blanks = len(data) - len(data.lstrip(b"\r\n"))
                if not blanks:
                    raise BrokenError(offset, f"bytes that are not {self.name}")
                offset += blanks
                continue
            decoder = new_decoder()
            position = offset + len(data)
            parts: list[bytes] = []
            size = 0
            while True:
                try:
                    output = decoder.decompress(data, 96 << 10)
                except DECODE_ERRORS:
                    yield b"".join(parts), offset, 0
                    raise BrokenError(offset, f"a corrupt {self.unit}") from None
                parts.append(output)
                if decoder.eof:
                    end = position - len(decoder.unused_data)
                    yield b"".join(parts), offset, end
                    offset = end
                    break
                data = read(position, _FEED) if decoder.needs_input else b""
                position += len(data)
                size += len(output)
                cut = decoder.needs_input and not data and not output
                if cut or size >= CHUNK:
                    yield b"".join(parts), offset, 0
                    parts, size = [], 0
                if cut:
                    raise BrokenError(offset, f"the file ends inside a {self.unit}", cut=True)

    def check(self, offset: int) -> BrokenError | None:
        """Decode one member for its checksum alone."""
        try:
            any(end for _, _, end in self.chunks(offset))
        except BrokenError as broken:
            return broken
        return None

    def find(self, offset: int, *, floor: int = 0, after_cut: bool = False) -> int | None:
        """The next member of the file itself, passing over those in a payload.

        A compressor copies an already compressed payload unchanged, so the members of an archived
        .warc.gz show in the file. `floor` is where the member that may hold them starts.
        """
        while (start := self.source.find(self.magic, offset)) is not None:
            end, broken = self._follow(start)
            if end == start and not (broken and broken.cut):
                offset = start + 1
            elif end - start < _LONGEST_COPY and self._is_copied(
                start, end, floor, broken, after_cut
            ):
                offset = max(end, start + 1)
            else:
                return start
        return None

    def _follow(self, start: int) -> tuple[int, BrokenError | None]:
        """How far sound members run from `start`, followed for no more than _LONGEST_COPY."""
        reached = start
        decoded = 0
        try:
            for data, _, end in self.chunks(start):
                reached = end or reached
                decoded = 0 if end else decoded + len(data)
                if reached - start >= _LONGEST_COPY or decoded > 32 * _LONGEST_COPY:
                    return start + _LONGEST_COPY, None
        except BrokenError as broken:
            return reached, broken
        return reached, None

    def _decoders(self) -> Callable[[], Decoder]:
        raise NotImplementedError

    def _is_other_member(self, data: bytes) -> bool:
        return self.magic.startswith(data)

    def _is_copied(
        self, start: int, end: int, floor: int, broken: BrokenError | None, after_cut: bool
    ) -> bool:
        raise NotImplementedError


class GzipMembers(Members):
    name = "gzip"
    unit = "gzip member"
    magic = GZIP_MAGIC

    def _decoders(self) -> Callable[[], Decoder]:
        return decoders.gzip_decoder

    def _is_copied(
        self, start: int, end: int, floor: int, broken: BrokenError | None, after_cut: bool
    ) -> bool:
        """Whether the members from `start` to `end` lie in one stored block (RFC 1951, 3.2.4)."""
        floor = max(floor, start - 0xFFFF - 5)
        before = self.source.read(floor, start - floor)
        if broken is None and not (after_cut and before.endswith(b"\n")):
            return False  # They end with the file, and do not start where a payload would.
        # A stored block opens with its length and that length's complement.
        number = int.from_bytes(before, "little")
        pairs = (number ^ number >> 16).to_bytes(len(before), "little")[:-2]
        index = 0
        while (index := pairs.find(b"\xff\xff", index + 1)) > 0:
            length = int.from_bytes(before[index : index + 2], "little")
            if before[index - 1] < 0x40 and floor + index + 4 + length >= max(end, start + 1):
                return True
        return False


class ZstdMembers(Members):
    name = "zstd"
    unit = "zstd frame"
    magic = ZSTD_MAGIC

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._dictionary = None
        if source.read(0, 4) == ZSTD_DICTIONARY_MAGIC:
            size = int.from_bytes(source.read(4, 4), "little")
            data = source.read(8, min(size, MAX_DICTIONARY))
            try:
                if data.startswith(ZSTD_MAGIC):
                    data = self._decoders()().decompress(data, MAX_DICTIONARY)
                dictionary = zstandard.ZstdCompressionDict(data)
                zstandard.ZstdDecompressor(dictionary).decompressobj()
                self._dictionary = dictionary
            except (decoders.CorruptError, zstandard.ZstdError):
                pass  # Every frame that needs it is then reported as corrupt.

    def _decoders(self) -> Callable[[], Decoder]:
        context = zstandard.ZstdDecompressor(self._dictionary)
        return lambda: decoders.ZstdDecoder(context)

    def _is_other_member(self, data: bytes) -> bool:
        return is_skippable_frame(data) or super()._is_other_member(data)

    def _is_copied(
        self, start: int, end: int, floor: int, broken: BrokenError | None, after_cut: bool
    ) -> bool:
        # A raw block has no mark to search for, but the rest of its frame follows the copy.
        if broken is None:
            return after_cut and self.source.read(start - 1, 1) == b"\n"
        return after_cut or self.source.read(end, 4) != self.magic


def is_skippable_frame(data: bytes) -> bool:
    return data[1:4] == ZSTD_DICTIONARY_MAGIC[1:] and data[0] & 0xF0 == 0x50


def members_of(source: Source) -> Members | None:
    """None for a file that is not compressed."""
    first = source.read(0, 4)
    if not first:
        return None
    if GZIP_MAGIC.startswith(first[:3]):
        return GzipMembers(source)
    if ZSTD_MAGIC.startswith(first) or ZSTD_DICTIONARY_MAGIC.startswith(first):
        return ZstdMembers(source)
    return ZstdMembers(source) if is_skippable_frame(first) else None
