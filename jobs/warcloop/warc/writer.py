"""WARC/1.1 output: a gzip member per record, each with its block digest.

A record's header names the length and digest of its block, so the block must be complete first.
A large one is therefore deflated into a temporary file as it arrives, and its header is put in
front later: deflate streams can be joined, and so can their checksums.
"""

import os
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from hashlib import sha1
from typing import Any, BinaryIO

from deflate import gzip_compress
from isal import igzip_lib, isal_zlib
from zstandard import ZstdCompressor

from warcloop import times
from warcloop.warc.header import Fields, Header

Packed = bytes | bytearray  # libdeflate gives the latter, and a copy would cost as much as storing.
Compress = Callable[[bytes], Packed]

IDENTICAL_DIGEST = "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest"
NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"

DEFAULT_LEVEL = 3
PACKED_FROM = 4 << 10  # In a smaller record, the headers are worth compressing in any case.

_END = b"\r\n\r\n"
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
_COPY_SIZE = 1 << 20
_SMALL = 1 << 10  # Below this, ISA-L packs as tightly as libdeflate, and starts sooner.
_SAMPLES, _LARGEST_SAMPLE = 8, 512
_VARIANT = dict(zip("0123456789abcdef", "89ab" * 4, strict=True))
_BASE32 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567".ljust(256)
# Each step halves the groups of bits, and moves the upper halves apart: 160, 80, ..., 5 bits.
_HALVES = [
    (sum(((1 << 5 * n) - 1) << 16 * n * group for group in range(16 // n)), 3 * n)
    for n in (16, 8, 4, 2, 1)
]


def label(digest: bytes) -> str:
    """A SHA-1 digest as WARC spells it. base64.b32encode is a Python loop, three times as slow."""
    bits = int.from_bytes(digest)
    for lower, shift in _HALVES:
        kept = bits & lower
        bits = (bits ^ kept) << shift | kept
    return "sha1:" + bits.to_bytes(32).translate(_BASE32).decode()


def new_record_id() -> str:
    """A UUID of version 4."""
    h = os.urandom(16).hex()
    return f"<urn:uuid:{h[:8]}-{h[8:12]}-4{h[13:16]}-{_VARIANT[h[16]]}{h[17:20]}-{h[20:]}>"


def printable(fields: Mapping[str, str | None]) -> dict[str, str]:
    """Leaves out a value that is empty, or that could start a line of its own."""
    return {name: value for name, value in fields.items() if value and value.isprintable()}


def revisit_fields(
    profile: str, url: str, date: float, digest: str | None, record_id: str | None = None
) -> dict[str, str]:
    """What a revisit record says of its original."""
    return printable(
        {
            "WARC-Profile": profile,
            "WARC-Truncated": "length",
            "WARC-Refers-To": record_id and f"<{record_id.strip('<>')}>",
            "WARC-Refers-To-Target-URI": url,
            "WARC-Refers-To-Date": times.to_iso(date),
            "WARC-Payload-Digest": digest,
        }
    )


def compressor(level: int) -> Compress:
    """Makes one gzip member. 0 stores, 1 and 2 are ISA-L's levels, and 3 to 9 libdeflate's."""
    if level in (1, 2):
        return lambda data: igzip_lib.compress(data, level, igzip_lib.COMP_GZIP)
    if level != DEFAULT_LEVEL:
        return lambda data: gzip_compress(data, level)
    quick = compressor(1)
    estimate = ZstdCompressor(1).compress  # It gives up on noise sooner than deflate does.

    def compress(data: bytes) -> Packed:
        # libdeflate's fastest level packs tighter than ISA-L's best, but not what is packed
        # already, such as an image. That gains so little that it is stored, or left to ISA-L.
        ratio = _sampled_ratio(data, estimate) if len(data) > PACKED_FROM else 0
        if len(data) < _SMALL or 0.9 < ratio <= 0.98:
            return quick(data)
        return gzip_compress(data, 0 if ratio > 0.98 else 1)

    return compress


def _sampled_ratio(data: bytes, estimate: Compress) -> float:
    """What compression leaves of slices from all over a record, the headers aside."""
    step = len(data) // (_SAMPLES + 2)
    width = min(step // 4, _LARGEST_SAMPLE)
    sample = b"".join([data[end - width : end] for end in range(3 * step, len(data) + 1, step)])
    return len(estimate(sample)) / len(sample)


def _stream(level: int) -> Any:
    """libdeflate cannot stream, so a large block takes the nearest level of ISA-L or zlib."""
    if 1 <= level <= 3:
        return isal_zlib.compressobj(min(level, 2), wbits=-15)
    return zlib.compressobj(level, wbits=-15)


def record(fields: Mapping[str, str], data: bytes) -> bytes:
    """A whole record, uncompressed. Its digest and length are added to `fields`."""
    return b"".join((_header(_with_block(fields, sha1(data).digest(), len(data))), data, _END))


def _with_block(fields: Mapping[str, str], digest: bytes, size: int) -> dict[str, str]:
    return {**fields, "WARC-Block-Digest": label(digest), "Content-Length": str(size)}


def _header(fields: dict[str, str]) -> bytes:
    return "\r\n".join(["WARC/1.1", *map(": ".join, fields.items()), "\r\n"]).encode()


class Block:
    """A block that arrives in pieces. It is held in memory until `spill` is called."""

    __slots__ = ("_crc", "_deflater", "_hash", "_level", "file", "parts", "size", "view")

    def __init__(self, data: bytes = b"") -> None:
        self.size = len(data)
        self.parts = [data]
        self.file: BinaryIO | None = None
        self._hash = sha1(data)

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self._hash.update(data)
        if self.file:
            self._deflate(self.file, data)
        else:
            self.parts.append(data)

    def spill(self, file: BinaryIO, level: int) -> None:
        """Moves the block to an empty temporary file, which it then owns."""
        self.file, self._level, self._deflater, self._crc = file, level, _stream(level), 0
        for part in self.parts:
            self._deflate(file, part)
        self.parts = []

    def header(self, fields: Mapping[str, str]) -> Header:
        fields = _with_block(fields, self._hash.digest(), self.size)
        return Header.from_bytes(_header(fields), Fields(fields))

    def member(self, header: Header, compress: Compress) -> Iterable[Packed]:
        """The gzip member of the record with this block, in pieces. Call it once.

        A block in memory is then in `view`.
        """
        if self.file:
            return self._joined(bytes(header), self.file)
        whole = b"".join([head := bytes(header), *self.parts, _END])
        self.view, self.parts = memoryview(whole)[len(head) : -len(_END)], []
        return (compress(whole),)

    def inflated(self) -> Iterator[bytes]:
        """A spilled block and then its record's trailer, once `member` has been written."""
        assert self.file
        self.file.seek(0)
        inflater = igzip_lib.IgzipDecompressor()
        while not inflater.eof:
            data = self.file.read(_COPY_SIZE) if inflater.needs_input else b""
            yield inflater.decompress(data, _COPY_SIZE)

    def _deflate(self, file: BinaryIO, data: bytes) -> None:
        self._crc = isal_zlib.crc32(data, self._crc)
        file.write(self._deflater.compress(data))

    def _joined(self, header: bytes, file: BinaryIO) -> Iterator[bytes]:
        self._deflate(file, _END)
        file.write(self._deflater.flush())
        file.seek(0)
        front = zlib.compressobj(self._level, wbits=-15)
        yield _GZIP_HEADER + front.compress(header) + front.flush(zlib.Z_FULL_FLUSH)
        yield from iter(partial(file.read, _COPY_SIZE), b"")
        rest = self.size + len(_END)
        crc = isal_zlib.crc32_combine(zlib.crc32(header), self._crc, rest)
        yield struct.pack("<II", crc, (len(header) + rest) & 0xFFFFFFFF)
