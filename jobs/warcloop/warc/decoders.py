"""Decompressors that give their output in bounded steps, so that no bomb fills the memory."""

from typing import Protocol

import zstandard
from isal import igzip_lib

GZIP_MAGIC = b"\x1f\x8b\x08"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
STEP = 96 * 1024  # Output asked for at a time.
FEED = 16 * 1024  # Input given at a time.

_ZSTD_FEED = 256  # zstandard takes no output limit, and 4 bytes of input can give 128 KiB.


class CorruptError(Exception):
    """The input is not what the decoder reads."""


DECODE_ERRORS: tuple[type[Exception], ...] = (CorruptError, igzip_lib.IsalError)  # type: ignore[assignment]


class Decoder(Protocol):
    """The interface of isal's decompressor, and of those in `bz2` and `lzma`."""

    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


def gzip_decoder() -> Decoder:
    return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)


def zlib_decoder() -> Decoder:
    return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)


def deflate_decoder() -> Decoder:
    return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE)


class ZstdDecoder:
    """One frame. A context serves one decoder at a time."""

    def __init__(self, context: zstandard.ZstdDecompressor) -> None:
        self._frame = context.decompressobj()
        self._input = b""
        self.eof = False
        self.needs_input = True
        self.unused_data = b""

    def decompress(self, data: bytes, max_length: int) -> bytes:
        data = self._input + data
        parts = []
        used = 0
        while used < len(data) and max_length > 0 and not self.eof:
            try:
                parts.append(self._frame.decompress(data[used : used + _ZSTD_FEED]))
            except zstandard.ZstdError as error:
                raise CorruptError(str(error)) from error
            used += _ZSTD_FEED
            max_length -= len(parts[-1])
            self.eof = self._frame.eof
        self._input = data[used:]
        self.needs_input = not self._input
        if self.eof:
            self.unused_data = self._frame.unused_data + self._input
        return b"".join(parts)


class BrotliDecoder:
    unused_data = b""  # The library takes bytes after the end for an error.

    def __init__(self) -> None:
        import brotli

        self._stream = brotli.Decompressor()
        self._error = brotli.error
        self.eof = False
        self.needs_input = True

    def decompress(self, data: bytes, max_length: int) -> bytes:
        try:
            output: bytes = self._stream.process(data, output_buffer_limit=max_length)
        except self._error as error:
            raise CorruptError(str(error)) from error
        self.eof = self._stream.is_finished()
        # It can hold output back while it says that it takes more input.
        self.needs_input = not output and self._stream.can_accept_more_data()
        return output
