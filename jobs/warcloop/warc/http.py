"""The head of an HTTP response, read as a browser reads it: in archives and on the wire alike.

The syntax is as lenient as Chromium's, and headers mean what the Fetch standard says. warcio
splits the header lines. It is not given the whole head, since it knows no interim responses, takes
any first line for a status line, and ends a head at a line of spaces.
"""

import re
from email.utils import parsedate_to_datetime
from functools import lru_cache
from urllib.parse import quote

from warcloop import times
from warcloop.warc.fields import TOKEN, Fields

MAX_HEAD = 2**20
STATUS_LINE_START = 16  # After this many bytes it is clear whether there is a status line.
REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})

# Chromium skips 4 stray bytes. Early servers wrote `HTTP 200`, and Shoutcast writes `ICY 200`.
_STATUS_LINE = re.compile(
    rb"(?:\s{0,8}|.{1,4}?)((?:HTTP(?:/[^\s]*|(?=\s))|ICY(?= [0-9]{3}))[ \t]*([0-9]{1,4})?)",
    re.I | re.S,
)
BLANK_LINE = re.compile(rb"\n\r*\n")
_FOLD_AFTER_COLON = re.compile(rb":[ \t]*+\n[ \t]")
_LOCATION = re.compile(rb"\nlocation[ \t]*:.*", re.I)
_ASCII = bytes(range(128))
_QUOTED = r'"((?:[^"\\]|\\.)*+)"'
_LIST_ITEM = re.compile(rf'(?:[^",]++|{_QUOTED}?)++')
_MEDIA_TYPE = re.compile(rf"\s*({TOKEN.pattern}/{TOKEN.pattern})(?![^\s;(])")
_CHARSET = re.compile(r';\s*charset="?([^\s";]+)', re.I)
_AUTH_PART = re.compile(rf"({TOKEN.pattern})(?:\s*=\s*(?:{_QUOTED}|([^\s,]*)))?")
_STREAM_TYPES = {
    *("application/ogg", "video/ogg", "video/webm", "video/mp2t", "video/mpeg", "video/x-flv"),
    *("multipart/x-mixed-replace", "text/event-stream"),
}
_FILE_HEADERS = frozenset({"etag", "last-modified", "content-disposition"})
_FIREWALL_HEADERS = {
    "cf-mitigated": ("challenge",),
    "x-amzn-waf-action": ("challenge", "captcha", "block"),
}


class HttpHead:
    """A response's final status and headers.

    `raw` runs from the final status line to the body, which starts at `size`. `whole` says that
    the blank line was found.
    """

    __slots__ = ("codings", "headers", "media_type", "raw", "size", "status", "whole")

    def __init__(
        self, status: int | None, raw: bytes, size: int, whole: bool, headers: Fields | None = None
    ) -> None:
        self.status, self.raw, self.size, self.whole = status, raw, size, whole
        self.headers = _fields(raw) if headers is None else headers
        # In lower case and without parameters. Empty where there is none.
        self.media_type = content_type(self.headers).partition(";")[0]
        # The content codings and then the transfer codings, in the order applied.
        first = self.headers.first
        is_coded = "content-encoding" in first or "transfer-encoding" in first
        self.codings = self._codings() if is_coded else []

    @classmethod
    def parse(cls, block: bytes) -> "HttpHead":
        """Passes over interim responses. With no status line (HTTP/0.9) all is body."""
        line = _STATUS_LINE.match(block)
        if line is None:
            return cls(None, b"", 0, False)
        while True:
            status = int(line[2] or 200)
            blank = BLANK_LINE.search(block, line.end(), MAX_HEAD)
            end = blank.end() if blank else min(len(block), MAX_HEAD)
            final = _STATUS_LINE.match(block, end) if blank and 100 <= status < 200 else None
            if final is None:
                return cls(status, block[line.start(1) : end], end, bool(blank))
            line = final

    def _codings(self) -> list[str]:
        names = self._list("content-encoding") + self._list("transfer-encoding")
        if "chunked" in names:  # A proxy may name it again, but never applies it twice.
            names = (*(name for name in names if name != "chunked"), "chunked")
        return [name for name in names if name != "identity"]

    @property
    def is_chunked(self) -> bool:
        """On the wire. HTTP/1.0 has no chunks, whatever the header says."""
        return "chunked" in self._list("transfer-encoding") and not self._is_old

    @property
    def content_length(self) -> int | None:
        """None where it is missing or no number, so that the body ends with the connection."""
        text = next(iter(self._list("content-length")), "")
        return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else None

    @property
    def keeps_alive(self) -> bool:
        options = self._list("connection")
        if self.status == 101:
            return False
        return "keep-alive" in options if self._is_old else "close" not in options

    @property
    def location(self) -> str:
        """Where a redirect leads. Empty for any other response."""
        return location(self.status, self.headers)

    @property
    def conflict(self) -> str:
        """A header whose values differ, so that a browser refuses the response. Mostly empty."""
        if self.status in REDIRECT_STATUSES and len(set(self.headers.get_all("location"))) > 1:
            return "Location"
        if len(set(self._list("content-length"))) > 1 and not self.is_chunked:
            return "Content-Length"
        return ""

    @property
    def firewall_challenge(self) -> str:
        """The header by which a firewall says that it answered in the server's place, if any."""
        for name, actions in _FIREWALL_HEADERS.items():
            for action in self._list(name):
                if action in actions:
                    return f"{name}: {action}"
        return ""

    @property
    def is_live_stream(self) -> bool:
        """Internet radio, a webcam or server-sent events: a body that has no end."""
        names, media_type = self.headers.first, self.media_type
        if self.raw.startswith(b"ICY") or any(name.startswith("icy-") for name in names):
            return True
        if self.content_length is not None or not _FILE_HEADERS.isdisjoint(names):
            return False
        return media_type in _STREAM_TYPES or media_type.startswith("audio/")

    @property
    def auth_challenges(self) -> list[tuple[str, dict[str, str]]]:
        """Each scheme that a 401 offers, with its parameters by their names in lower case."""
        found: list[tuple[str, dict[str, str]]] = []
        values = self.headers.get_all("www-authenticate") if self.status == 401 else ()
        text = ", ".join(values)
        for part in _AUTH_PART.finditer(text):
            name, quoted, bare = part.groups()
            if quoted is None and bare is None:
                # A word straight after a scheme is its token, as in `Negotiate abc`.
                if not found or "," in text[max(part.start() - 8, 0) : part.start()].rstrip()[-1:]:
                    found.append((name, {}))
            elif found and part[0].isprintable():
                value = re.sub(r"\\(.)", r"\1", quoted) if quoted else bare or ""
                found[-1][1][name.lower()] = value
        return found

    @property
    def date(self) -> float | None:
        return parse_date(self.headers.get("date", ""))

    def retry_after(self, now: float) -> float | None:
        """In seconds. A date is read against the server's own clock, where it gives that."""
        value = self.headers.get("retry-after", "")
        if re.fullmatch(r"[0-9]+(\.[0-9]*)?", value):
            return float(value)
        moment = parse_date(value)
        return None if moment is None else max(moment - (self.date or now), 0)

    @property
    def _is_old(self) -> bool:
        return not self.raw[4:8].startswith((b"/1.1", b"/2", b"/3"))

    def _list(self, name: str) -> tuple[str, ...]:
        """The lower-cased items of a header that holds a list, in all its lines."""
        return _items(*self.headers.get_all(name)) if name in self.headers.first else ()


@lru_cache(maxsize=64)
def _items(*lines: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, ",".join(lines).lower().split(","))))


def content_type(headers: Fields) -> str:
    """`type/subtype`, with `;charset=` if it has one. Of several, the last valid one counts."""
    return _content_type(*headers.get_all("content-type"))


@lru_cache(maxsize=16)  # A response is asked several times.
def _content_type(*values: str) -> str:
    essence = charset = ""
    for value in values:
        for item in (m[0] for m in _LIST_ITEM.finditer(value)) if "," in value else (value,):
            if (named := media_type_of(item)) and named != "*/*":
                found = _CHARSET.search(item)
                charset = found[1] if found else charset if named == essence else ""
                essence = named
    return f"{essence};charset={charset}" if charset else essence


def media_type_of(content_type: str | None) -> str:
    """Of a single value. Empty unless it is `type/subtype`."""
    match = _MEDIA_TYPE.match(content_type or "")
    return match[1].lower() if match else ""


def location(status: int | None, headers: Fields) -> str:
    """Where a redirect leads. Empty for any other response, and where Locations differ."""
    if status not in REDIRECT_STATUSES:
        return ""
    targets = set(headers.get_all("location"))
    return targets.pop() if len(targets) == 1 else ""


def _fields(head: bytes) -> Fields:
    """warcio reads the lines, once three things are as Chromium has them."""
    lines = head.replace(b"\r\n", b"\n").replace(b"\r", b"\n")  # A bare CR ends a line.
    if not lines.isascii():
        # The server wants a Location's very bytes back, in whatever encoding they are.
        lines = _LOCATION.sub(lambda line: quote(line[0], _ASCII).encode(), lines)
    return Fields.parse(_FOLD_AFTER_COLON.sub(b":", lines.partition(b"\n")[2]))


def parse_date(text: str) -> float | None:
    try:
        return times.from_iso(parsedate_to_datetime(text).isoformat())
    except (ValueError, OverflowError):
        return None
