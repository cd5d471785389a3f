"""One request and what came of it, whatever the transport."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf

from warcloop import urls
from warcloop.fetcher.hosts import HostState
from warcloop.fetcher.redaction import REDACTED
from warcloop.fetcher.response import Response
from warcloop.warc.header import Header
from warcloop.warc.http import HttpHead
from warcloop.warc.writer import Block

# Why a try gave no whole response. Servers count their failures by these words.
DNS, CONNECT, TLS, PROXY = "dns", "connect", "tls", "proxy"
TIMEOUT, DISCONNECT, BAD_RESPONSE, BAD_URL = "timeout", "disconnect", "bad-response", "bad-url"
DEADLINE, MAX_SIZE, LIVE_STREAM = "deadline", "max-size", "live-stream"
ROUND_END = "round-end"  # Given up, to be made again in the next round.
LOGIN, HOST_KEY, DATA_PORT = "login", "host-key", "data-port"  # Of FTP and SFTP.
# These say nothing about the server, and cost no try: the request is made again.
STALE = "stale"  # A kept-alive connection was closed under it.
NO_DESCRIPTOR = "no-descriptor"

# Where our own limits cut a body, with the value of WARC-Truncated.
LIMITS = {TIMEOUT: "time", DEADLINE: "time", LIVE_STREAM: "time", MAX_SIZE: "length"}
_TRUNCATED = LIMITS | {DISCONNECT: "disconnect", ROUND_END: "time"}


@dataclass(slots=True)
class FetchRequest:
    url: str
    host: HostState  # Whose pause it waits for.
    delay: float  # The `delay` setting at this URL.
    limit: int  # Of the response's body.
    headers: dict[str, str]  # One with an empty value is not sent.
    body: bytes | None = None  # Makes it a POST.
    has_secret_body: bool = False
    hidden: set[str] = field(default_factory=set)  # The headers whose values are secret.
    # Each names secrets to mask in a response. With any, the response's cookies are secret too.
    secrets: list[Callable[[HttpHead], set[str]]] = field(default_factory=list)
    conditional: bool = False
    in_memory: bool = False  # The fetcher itself needs the answer: robots.txt, or a login.
    keep_body: bool = False  # The body will be read, and not only archived.
    expires: float = inf  # When the robots.txt that allowed it does.
    is_last_try: bool = False
    last: bool = False  # Nothing more is wanted from this host.
    dns_record: tuple[Header, Block] | None = None  # Of a look-up that was made for it.
    _plain: bytes = b""

    @property
    def method(self) -> str:
        return "GET" if self.body is None else "POST"

    @property
    def redacted(self) -> bool:
        return bool(self.hidden or self.has_secret_body)

    @property
    def recorded(self) -> bytes:
        """As it is archived: without its secrets, and as if no proxy were used."""
        if not self.redacted:
            return self.plain
        headers = self.headers | {name: REDACTED for name in self.hidden if self.headers.get(name)}
        body = REDACTED.encode() if self.has_secret_body else self.body
        return self.to_bytes(urls.path(self.url), headers, body)

    @property
    def plain(self) -> bytes:
        """As it is sent where no proxy forwards it. Its headers may then change no more."""
        self._plain = self._plain or self.to_bytes(urls.path(self.url), self.headers, self.body)
        return self._plain

    def to_bytes(self, target: str, headers: dict[str, str], body: bytes | None) -> bytes:
        lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items() if value])
        lines += "" if body is None else f"Content-Length: {len(body)}\r\n"
        return f"{self.method} {target} HTTP/1.1\r\n{lines}\r\n".encode() + (body or b"")


@dataclass(slots=True)
class Reply:
    request: FetchRequest
    started: float  # In seconds since 1970.
    ended: float  # By the monotonic clock.
    fault: str = ""
    detail: str = ""
    seconds: float = 0
    sent: bool = False
    address: str = ""
    response: Response | None = None  # Only with a whole head.

    @property
    def head(self) -> HttpHead | None:
        return self.response.head if self.response else None

    @property
    def status(self) -> int | None:
        return self.response.head.status if self.response else None

    @property
    def redirect(self) -> str | None:
        """The normal http(s) URL that a redirect leads to."""
        location = self.response and self.response.head.location
        target = urls.resolve(location, self.request.url) if location else None
        return target if target and urls.is_web(target) else None

    def body(self, limit: int) -> bytes:
        return self.response.body(limit) if self.response else b""

    @property
    def truncated(self) -> str | None:
        """The value of WARC-Truncated."""
        return _TRUNCATED.get(self.fault, "unspecified") if self.fault and self.response else None
