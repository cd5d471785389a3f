"""Lets the engine read a remote file where it lies, by the byte ranges that a query needs."""

from datetime import UTC, datetime
from typing import Any

from fsspec import AbstractFileSystem
from fsspec.spec import AbstractBufferedFile

from warcloop import storage
from warcloop.crawldb.engine import Engine

PROTOCOL = "warcloop"
_BLOCK = 256 << 10


def path_of(engine: Engine, uri: str) -> str:
    if not engine.connection.filesystem_is_registered(PROTOCOL):
        engine.connection.register_filesystem(_Files())
    return f"{PROTOCOL}://{uri.encode().hex()}"  # In hex, so that no sign is taken for a pattern.


class _Files(AbstractFileSystem):  # type: ignore[misc]
    protocol, cachable = PROTOCOL, False

    def __init__(self) -> None:
        super().__init__()
        self._sizes: dict[str, int] = {}  # A table's file never changes.

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        if (uri := _uri(path)) not in self._sizes:
            self._sizes[uri] = storage.size(uri)
        return {"name": path, "size": self._sizes[uri], "type": "file"}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)

    def _open(self, path: str, *_: Any, **__: Any) -> "_File":
        return _File(self, path, block_size=_BLOCK)


class _File(AbstractBufferedFile):  # type: ignore[misc]
    def _fetch_range(self, start: int, end: int) -> bytes:
        with storage.open_read(_uri(self.path), start, end) as stream:
            return stream.read(end - start)


def _uri(path: str) -> str:
    return bytes.fromhex(path.rpartition("/")[2]).decode()
