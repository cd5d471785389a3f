"""Undo the chunking and compression of an HTTP body.

Headers are not trusted: many writers store a decoded body under the headers that it came with.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import zstandard

from warcloop.warc import decoders
from warcloop.warc.chunks import ChunkParser, ChunkState
from warcloop.warc.decoders import DECODE_ERRORS, FEED, GZIP_MAGIC, STEP, ZSTD_MAGIC, Decoder
from warcloop.warc.spool import Spool

MAX_BODY = 52 * 2**20  # A sitemap may hold 50 MiB.
MAX_BLOCK = 64 * 2**20  # Kept of a record: MAX_BODY with room for a head and chunk framing.
MAX_CODINGS = 5
MAX_ZSTD_WINDOW = 32 * 2**20

BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_NO_MAGIC = b""


class Body(NamedTuple):
    data: bytes
    over_limit: bool  # `data` is only the start of the body.


def decode(block: Spool, start: int, codings: list[str], limit: int, *, short: bool) -> Body:
    """The body at `start`, given its codings in the order applied. `short`: its end is missing."""
    block, start, over = undo(block, start, codings, limit, short=short)
    return Body(block.read(start, limit), over)


def undo(
    block: Spool, start: int, codings: list[str], limit: int, *, short: bool
) -> tuple[Spool, int, bool]:
    """As `decode`, without taking the body into memory: where it is, and if it is over `limit`."""
    over = block.overflowed or len(codings) > MAX_CODINGS
    left = codings[-MAX_CODINGS:]
    while left:
        coding = left.pop()
        room = max(limit, MAX_BLOCK) if left else limit
        if coding == "chunked":
            undone = _dechunk(block, start, room, expected=short or over or bool(left))
        else:
            undone = _decompress(block, start, room, coding)
        if undone is not None:
            block, start = undone, 0
            over |= block.overflowed
    return block, start, over or block.size - start > limit


def _dechunk(block: Spool, start: int, limit: int, *, expected: bool) -> Spool | None:
    """None if there is no framing. Where it breaks down later, the rest is taken as it stands."""
    stream, parser, output = block.stream(start), ChunkParser(), Spool(limit)
    while not output.overflowed and parser.state is not ChunkState.DONE:
        data = stream.read(STEP)
        parts = parser.feed(data) if data else parser.finish()
        if parser.state is ChunkState.BROKEN and not parser.chunks:
            return None
        output.write(b"".join([part for part, is_payload in parts if is_payload]))
        if not data:
            break
    if parser.chunks or parser.state in (ChunkState.TRAILER, ChunkState.DONE):
        return output
    # Within a first chunk, whose size line may be a text's first line.
    return output if parser.state is ChunkState.DATA and (expected or output.overflowed) else None


def _decompress(block: Spool, start: int, limit: int, coding: str) -> Spool | None:
    """What decodes, or None if the body is not in that coding."""
    first = block.read(start, 512)
    chosen = _choose(coding, first)
    if chosen is None:
        return None
    new_decoder, magic = chosen
    output, failed_at, clean = _run(block, start, limit, new_decoder, magic, block.kept)
    if failed_at is not None:
        # A decoder that fails drops that step's output, so go through the step byte by byte.
        output, _, _ = _run(block, start, limit, new_decoder, magic, failed_at)
    if clean or magic:
        return output
    # Without a magic number, plain text can pass for the start of a stream.
    return output if output.size and BINARY.search(first) else None


def _choose(coding: str, first: bytes) -> tuple[Callable[[], Decoder], bytes] | None:
    if coding in ("gzip", "x-gzip", "deflate", "x-deflate"):
        # Servers mix these names up, and browsers go by the bytes.
        if first.startswith(GZIP_MAGIC):
            return decoders.gzip_decoder, GZIP_MAGIC
        if len(first) > 1 and first[0] & 0x8F == 8 and int.from_bytes(first[:2]) % 31 == 0:
            return decoders.zlib_decoder, _NO_MAGIC
        return (decoders.deflate_decoder, _NO_MAGIC) if "deflate" in coding else None
    if coding == "br":
        return decoders.BrotliDecoder, _NO_MAGIC
    if coding == "zstd" and first.startswith(ZSTD_MAGIC):
        context = zstandard.ZstdDecompressor(max_window_size=MAX_ZSTD_WINDOW)
        return lambda: decoders.ZstdDecoder(context), ZSTD_MAGIC
    return None


def _run(
    block: Spool,
    position: int,
    limit: int,
    new_decoder: Callable[[], Decoder],
    magic: bytes,
    slow_from: int,
) -> tuple[Spool, int | None, bool]:
    """The output, where the input of a failed step began, and whether all input was used."""
    output = Spool(limit)
    decoder = new_decoder()
    fed_from = position
    while not output.overflowed:
        data = b""
        if decoder.needs_input:
            fed_from = position
            data = block.read(position, max(1, min(FEED, slow_from - position)))
            position += len(data)
            if not data:
                break
        try:
            output.write(decoder.decompress(data, STEP))
        except DECODE_ERRORS:
            return output, fed_from, False
        if decoder.eof:
            position -= len(decoder.unused_data)
            if not magic or block.read(position, len(magic)) != magic:
                return output, None, position == block.kept
            decoder = new_decoder()
    return output, None, False
