"""The metadata record that warcloop writes for every try at a URL, and for every refusal.

It holds all that the tables need and the HTTP messages do not say, so the WARCs are the whole
truth. `seed`, `via`, `hopsFromSeed`, `sourceTag` and `fetchTimeMs` are Heritrix's names.
"""

import json
from collections.abc import Mapping
from typing import Literal

import msgspec

from warcloop import times
from warcloop.fetchlist import Cookie, Role

# fetched: a lasting answer. retry: a failed try with more to come. failed: the last one.
# challenged: the server asked for a password or a cookie, and the request is made again with it.
# disallowed, refused: no request was sent.
Outcome = Literal["fetched", "retry", "failed", "challenged", "disallowed", "refused"]

_TIMES = ("ended", "hostReady")


def one_line(text: str) -> str:
    """As it is read back from a field."""
    return " ".join(text.split()).encode(errors="replace").decode()


class FetchMetadata(msgspec.Struct, kw_only=True, omit_defaults=True, rename="camel", gc=False):
    outcome: Outcome
    verdict: Role
    hops: str = msgspec.field(default="", name="hopsFromSeed")
    via: str = ""
    seed: str = msgspec.field(default="", name="sourceTag")  # Where its route starts.
    reason: str = ""  # One of a small fixed set, such as `timeout`: servers count by it.
    detail: str = ""  # Free text: the library's message, or the robots.txt line.
    tries: int = 0  # Which try this was, from 1. 0 where no request was sent.
    fetch_time_ms: int = 0
    status: int = 0  # Of an FTP or SFTP answer with no file: what HTTP would say, 301, 403 or 404.
    body_bytes: int = 0  # Of a body that came, but that a revisit leaves out.
    method: str = ""  # Of a page's own request, where that was not GET.
    robots_for: str = ""  # The origins whose rules this answer settles, or fails to.

    # The host's state after this try, so that it outlives the task. Unset where tries is 0.
    ended: float = 0
    host_ready: float = 0
    host_failures: int = 0
    host_abandoned: bool = msgspec.field(default=False, name="hostLeft")
    host_throttle: float = 0
    host_address: str = ""
    connection_errors: int = 0
    cookies: tuple[Cookie, ...] = ()  # Those that this response changed. Written as JSON.

    def to_block(self) -> bytes:
        fields = msgspec.to_builtins(self)
        lines = ["seed:\r\n"] if self.verdict == "seed" and not self.hops else []
        for name, value in fields.items():
            if name in _TIMES:
                value = times.to_iso(value)
            elif name == "cookies":
                value = json.dumps(value, separators=(",", ":"))
            elif isinstance(value, str) and not value.isprintable():
                value = one_line(value)
            lines.append(f"{name}: {value}\r\n")
        if not self.fetch_time_ms and self.tries:
            lines.append("fetchTimeMs: 0\r\n")
        return "".join(lines).encode("utf-8", "replace")

    @classmethod
    def from_fields(cls, fields: Mapping[str, str]) -> "FetchMetadata | None":
        """None for another crawler's metadata."""
        if "verdict" not in fields:
            return None
        moments = {name: times.from_iso(fields[name]) for name in _TIMES if name in fields}
        try:
            cookies = msgspec.json.decode(fields.get("cookies", "[]"))
            return msgspec.convert({**fields, **moments, "cookies": cookies}, cls, strict=False)
        except (msgspec.DecodeError, RecursionError):
            return None
