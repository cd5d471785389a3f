"""A record that has been read, and the HTTP response in it."""

from collections.abc import Iterator

from msgspec import Struct

from warcloop.warc import payload
from warcloop.warc.header import Header
from warcloop.warc.http import MAX_HEAD, HttpHead
from warcloop.warc.payload import MAX_BLOCK, MAX_BODY, Body
from warcloop.warc.spool import Spool

_CHUNK = 1 << 20


class Damage(Struct, frozen=True, order=True):
    file: str
    offset: int
    problem: str
    path: str = ""  # The location of the file, which the reader does not know.


class Record:
    """A record read to its end. Of a large block it keeps the first MAX_BLOCK bytes, on disk."""

    __slots__ = ("_block", "_http", "cut", "file", "header", "length", "offset", "short_trailer")

    def __init__(
        self,
        header: Header,
        block: bytes | memoryview | Spool,
        file: str = "",
        offset: int = 0,
        length: int = 0,
        cut: bool = False,
        http: HttpHead | None = None,
    ) -> None:
        self.header = header
        self.file = file
        self.offset = offset  # In a compressed file, of the member in which the record starts.
        self.length = length  # As in a CDX index. 0 if it cannot be read alone at its offset.
        self.cut = cut  # The block is shorter than the header says.
        self.short_trailer = False  # Its Content-Length took in part of the trailer.
        self._block = block
        self._http = http

    @property
    def size(self) -> int:
        """The bytes of the block that the archive holds."""
        return self._block.size if isinstance(self._block, Spool) else len(self._block)

    @property
    def http(self) -> HttpHead | None:
        """For a response over HTTP, and for a revisit that repeats the head."""
        if self._http is None and self.header.type in ("response", "revisit"):
            uri = self.header.target_uri
            if not uri or uri[:6].lower().startswith(("http:", "https:")):
                head = HttpHead.parse(self.block(MAX_HEAD))
                if head.size or (uri and self.header.type == "response"):
                    self._http = head
        return self._http

    def block(self, limit: int = MAX_BLOCK, start: int = 0) -> bytes:
        """Up to `limit` bytes of the block as stored."""
        if isinstance(self._block, Spool):
            return self._block.read(start, limit)
        return bytes(self._block[start : start + limit])

    def body(self, limit: int = MAX_BODY) -> Body:
        """The payload with chunking and compression undone; the block, where there is no HTTP."""
        head = self.http
        start, codings = (head.size, head.codings) if head else (0, [])
        if start >= MAX_HEAD:
            return Body(b"", True)
        block = self._block
        if not isinstance(block, Spool):
            if not codings:
                return Body(self.block(limit, start), len(block) - start > limit)
            block = Spool.of(bytes(block))
        short = self.cut or self.header.truncated is not None
        return payload.decode(block, start, codings, limit, short=short)

    def body_chunks(self, limit: int) -> tuple[Iterator[bytes], bool]:
        """As `body`, in pieces, for one of any size."""
        head, block = self.http, self._block
        start, codings = (head.size, head.codings) if head else (0, [])
        short = self.cut or self.header.truncated is not None
        spool = block if isinstance(block, Spool) else Spool.of(bytes(block))
        body, start, over = payload.undo(spool, start, codings, limit, short=short)
        return (body.read(at, _CHUNK) for at in range(start, body.kept, _CHUNK)), over

    def __repr__(self) -> str:
        return f"<{self.header.type} {self.header.target_uri} at {self.file}:{self.offset}>"
