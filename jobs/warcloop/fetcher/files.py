"""The WARC files of a fetch task, and the temporary files of large bodies."""

import contextlib
import fcntl
import hashlib
import os
import tempfile
from collections.abc import Iterable
from typing import BinaryIO

from msgspec import Struct

from warcloop import storage
from warcloop.errors import WarcloopError
from warcloop.fetcher.warcinfo import warcinfo_record
from warcloop.settings.model import Settings
from warcloop.warc import writer

OPEN_SUFFIX = ".open"  # Until the driver commits the file.
_ONE_WRITE = 64 << 10  # A visit below this size costs one system call.


class WarcFile(Struct, frozen=True):
    """A file that is closed and durable, but not yet committed."""

    uri: str
    size: int
    sha256: str


def write_error(place: str, error: OSError) -> WarcloopError:
    return WarcloopError(f"cannot write {place}: {error.strerror or error}")


class WarcFiles:
    """A series of files that each hold whole visits only."""

    def __init__(self, folder: str, prefix: str, settings: Settings) -> None:
        self.compress = writer.compressor(settings.compression)
        # For a body that the server has compressed.
        is_default = settings.compression == writer.DEFAULT_LEVEL
        self.compress_packed = writer.compressor(0) if is_default else self.compress
        self.name = ""  # Of the current file, once it is committed.
        self.size = 0
        self.warcinfo = b""  # Its first record.
        self._local = storage.is_local(folder)
        self._folder = storage.absolute(folder)
        self._prefix, self._settings = prefix, settings
        self._descriptor: int | None = None
        self._serial = self.writes = 0
        self._path = ""

    @property
    def scratch(self) -> str:
        """Large bodies wait on the disk that they are bound for: /tmp is often memory."""
        return self._folder if self._local else tempfile.gettempdir()

    def locate(self, name: str) -> str:
        """Where one of these files can be read, until it is committed."""
        is_open = name == self.name and self._descriptor is not None
        return self._path if is_open else storage.join(self._folder, name + OPEN_SUFFIX)

    def temporary_file(self) -> BinaryIO:
        os.makedirs(self.scratch, exist_ok=True)
        return tempfile.TemporaryFile(dir=self.scratch)

    def write(self, before: bytes, member: Iterable[bytes], after: bytes) -> tuple[int, int]:
        """Appends a visit, and gives the offset and length of the member that comes in pieces.

        If that fails, `close` cuts the visit off.
        """
        try:
            descriptor = self._open() if self._descriptor is None else self._descriptor
            length, held = 0, before
            for piece in member:
                length, held = length + len(piece), held + piece
                if len(held) > _ONE_WRITE:
                    self._append(descriptor, held)
                    held = b""
            self._append(descriptor, held + after)
        except OSError as error:
            raise write_error(self._path or self._folder, error) from error
        offset = self.size + len(before)
        self.size, self.writes = offset + length + len(after), self.writes + 1
        return offset, length

    def close(self) -> WarcFile | None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is None:
            return None
        uri = storage.join(self._folder, self.name + OPEN_SUFFIX)
        try:
            if not self.writes:
                os.unlink(self._path)
                return None
            os.ftruncate(descriptor, self.size)
            if self._local:
                os.fsync(descriptor)
            else:
                storage.publish(self._path, uri)
        except OSError as error:
            raise write_error(uri, error) from error
        finally:
            os.close(descriptor)
            if not self._local:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(self._path)
        return WarcFile(uri, self.size, self._hash.hexdigest())

    def _open(self) -> int:
        self.name = f"{self._prefix}-{self._serial:05d}.warc.gz"
        self._serial += 1
        self.writes, self._hash = 0, hashlib.sha256()
        if self._local:
            self._path = os.path.join(self._folder, self.name + OPEN_SUFFIX)
            os.makedirs(self._folder, exist_ok=True)
            self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
            # The lock tells the driver that the file still has a writer.
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        else:
            self._descriptor, self._path = tempfile.mkstemp(".warc.gz", "warcloop-")
        self.warcinfo = warcinfo_record(self.name, self._settings)
        self.size = self._append(self._descriptor, self.compress(self.warcinfo))
        return self._descriptor

    def _append(self, descriptor: int, data: bytes) -> int:
        self._hash.update(data)
        done = os.write(descriptor, data)
        while done < len(data):
            done += os.write(descriptor, memoryview(data)[done:])
        return done
