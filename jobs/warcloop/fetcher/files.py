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
from warcloop.warc.writer import Packed

OPEN_SUFFIX = ".open"  # Until the driver commits the file.
_ONE_WRITE = 256 << 10  # Large writes cost the kernel half as much for each byte.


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
        self._local = storage.is_local(folder)
        self._folder = storage.absolute(folder)
        self._prefix, self._settings = prefix, settings
        self._descriptor: int | None = None
        self._serial = 0
        self._path = ""
        self._held: list[Packed] = []
        self._sent = self._flushed = 0  # Bytes in the file, and those that are sure to be whole.

    @property
    def is_open(self) -> bool:
        return self._descriptor is not None

    @property
    def scratch(self) -> str:
        """Large bodies wait on the disk that they are bound for: /tmp is often memory."""
        return self._folder if self._local else tempfile.gettempdir()

    def locate(self, name: str) -> str:
        """Where one of these files can be read, until it is committed."""
        is_current = name == self.name and self.is_open
        return self._path if is_current else storage.join(self._folder, name + OPEN_SUFFIX)

    def temporary_file(self) -> BinaryIO:
        os.makedirs(self.scratch, exist_ok=True)
        return tempfile.TemporaryFile(dir=self.scratch)

    def add(self, before: bytes, member: Iterable[Packed], after: bytes) -> tuple[int, int]:
        """Appends a visit, and gives the offset and length of the member that comes in pieces.

        It is sure to be in the file only after `flush`. If either fails, `close` cuts it off.
        """
        try:
            if not self.is_open:
                self._open()
            offset = end = self.size + len(before)
            self._held.append(before)
            for piece in member:
                self._held.append(piece)
                if (end := end + len(piece)) - self._sent > _ONE_WRITE:
                    self._send()
        except OSError as error:
            raise write_error(self._path or self._folder, error) from error
        self._held.append(after)
        self.size = end + len(after)
        return offset, end - offset

    def flush(self) -> None:
        try:
            if self._held:
                self._send()
        except OSError as error:
            raise write_error(self._path, error) from error
        self._flushed = self.size

    def close(self) -> WarcFile | None:
        """With the visits that were flushed."""
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is None:
            return None
        uri = storage.join(self._folder, self.name + OPEN_SUFFIX)
        try:
            if not self._flushed:
                os.unlink(self._path)
                return None
            os.ftruncate(descriptor, self._flushed)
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
        return WarcFile(uri, self._flushed, self._hash.hexdigest())

    def _open(self) -> None:
        self.name = f"{self._prefix}-{self._serial:05d}.warc.gz"
        self._serial += 1
        self._sent = self._flushed = 0
        self._hash = hashlib.sha256()
        if self._local:
            self._path = os.path.join(self._folder, self.name + OPEN_SUFFIX)
            os.makedirs(self._folder, exist_ok=True)
            self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
            # The lock tells the driver that the file still has a writer.
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        else:
            self._descriptor, self._path = tempfile.mkstemp(".warc.gz", "warcloop-")
        self._held = [self.compress(warcinfo_record(self.name, self._settings))]
        self.size = len(self._held[0])

    def _send(self) -> None:
        assert self._descriptor is not None
        data, self._held = memoryview(b"".join(self._held)), []
        self._hash.update(data)
        self._sent += len(data)
        while data:
            data = data[os.write(self._descriptor, data) :]
