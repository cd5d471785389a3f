"""Bytes of any size, kept in memory while they are few and in a nameless file after that."""

import io
import tempfile
import weakref
from contextlib import suppress
from typing import BinaryIO

from warcloop.errors import WarcloopError

IN_MEMORY = 4 * 2**20


class Spool:
    """Keeps the first `limit` bytes written to it, and counts them all."""

    __slots__ = ("__weakref__", "_file", "limit", "size")

    def __init__(self, limit: int, data: bytes = b"") -> None:
        self.limit, self.size = limit, len(data)
        self._file: BinaryIO = io.BytesIO(data)  # Shares the bytes.

    @classmethod
    def of(cls, data: bytes) -> "Spool":
        return cls(len(data), data)

    @property
    def kept(self) -> int:
        return min(self.size, self.limit)

    @property
    def overflowed(self) -> bool:
        return self.size > self.limit

    def write(self, data: bytes) -> None:
        """All writing comes before any reading."""
        free = self.limit - self.size
        self.size += len(data)
        if free <= 0:
            return
        if self.size <= IN_MEMORY:
            self._file.write(data[:free])
            return
        try:
            if isinstance(self._file, io.BytesIO):
                held, self._file = self._file, tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, _close, self._file)
                self._file.write(held.getbuffer())
            self._file.write(data[:free])
            self._file.flush()
        except OSError as error:
            folder, cause = tempfile.gettempdir(), error.strerror or error
            raise WarcloopError(
                f"cannot hold a large record in {folder} (TMPDIR chooses the folder): {cause}"
            ) from error

    def stream(self, start: int = 0) -> BinaryIO:
        """Good for as long as the spool lives, and until it is read some other way."""
        self._file.seek(start)
        return self._file

    def read(self, start: int, limit: int) -> bytes:
        return self.stream(start).read(max(0, min(limit, self.kept - start)))


def _close(file: BinaryIO) -> None:
    with suppress(OSError):  # What a full disk refused is still in its buffer.
        file.close()
