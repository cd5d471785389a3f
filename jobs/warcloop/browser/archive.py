"""Finding the capture that answers a browser's request."""

import base64
import sqlite3
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import json

from warcloop import storage, urls
from warcloop.browser.messages import CACHE_BUSTER, without_cache_busters
from warcloop.crawldb import captures
from warcloop.crawldb.engine import quote
from warcloop.crawldb.history import Attempt
from warcloop.crawldb.politeness import plan_host
from warcloop.crawldb.servers import ServerFacts
from warcloop.crawldb.states import StateRules
from warcloop.crawldb.store import CrawlDb, host_sql
from warcloop.errors import WarcloopError
from warcloop.fetchlist import HostPlan
from warcloop.folder.locations import Locator
from warcloop.warc import reader
from warcloop.warc.header import Header
from warcloop.warc.record import Record

_REMEMBERED = 4096


class Held(NamedTuple):
    """A capture. The two records differ where it is a revisit."""

    record: Record
    payload: Record


class StoredCaptures:
    """Those that the tables list."""

    def __init__(self, db: CrawlDb, locator: Locator) -> None:
        self._db, self._locate = db, lru_cache(_REMEMBERED)(locator.find)
        self.find = lru_cache(_REMEMBERED)(self._find)
        self.plan = lru_cache(64)(self._plan)

    def _find(self, url: str, body: bytes | None = None) -> Attempt | None:
        """The newest lasting answer to a GET, or to a POST of `body`."""
        return self._newest(url, f"url = {quote(url)} and {_asked_with(body)}")

    def find_similar(self, url: str, body: bytes | None) -> Attempt | None:
        """As replay tools do, it lets the time or the random number in a query be another."""
        plain = without_cache_busters(url)
        alike = f"regexp_replace(url, {quote(CACHE_BUSTER)}, '=', 'g') = {quote(plain)}"
        found = self.find(url, body)
        if found or plain == url:
            return found
        return self._newest(url, f"{alike} and {_asked_with(body)}")

    def read(self, capture: Attempt) -> Held | None:
        """None if its archive has gone, or lacks the original of a revisit."""
        place = original = capture.archive, capture.warc, capture.offset, capture.record_id
        if capture.type == "revisit":
            this = f"url = {quote(capture.url)} and date = {capture.date!r}"
            found = self._db.engine.run(f"""
                select original.archive, original.warc, original."offset", original.record_id
                from {captures.revisits(self._db, this)} where original.warc is not null""")
            if not found:
                return None
            original = found[0]
        try:
            record = self._read(*place)
            return Held(record, record if original is place else self._read(*original))
        except (WarcloopError, OSError):
            return None

    def read_original(self, revisit: Header, url: str) -> Record | None:
        """Of a revisit that this task has written."""
        url, date = (
            urls.normalize(revisit.refers_to_target_uri or "") or url,
            revisit.refers_to_date,
        )
        where = f"url = {quote(url)} and type = 'response' and abs(date - {quote(date)}) < 0.001"
        capture = self._newest(url, where)
        held = self.read(capture) if capture else None
        return held.payload if held else None

    def unknown(self, found: set[str]) -> set[str]:
        """Those of the URLs that the tables have no row for."""
        if not (found and self._db.rows("urls")):
            return found
        names = ", ".join(map(quote, found))
        rows = self._db.engine.run(
            f"select url from {self._db.table('urls')} where url in ({names})"
        )
        return found - {url for (url,) in rows}

    def _plan(self, host: str, rules: StateRules) -> HostPlan:
        """Its robots.txt and its pause, which the fetch list has only for the hosts on it."""
        where = f"{host_sql('origin')} = {quote(host)}"
        servers = self._db.table("servers", host)
        rows = self._db.engine.run(f"select origin, facts from {servers} where {where}")
        facts = {origin: json.decode(text, type=ServerFacts) for origin, text in rows}
        return plan_host(host, facts, rules)[0] if facts else HostPlan(host)

    def _read(self, uri: str, warc: str, offset: int, record_id: str | None) -> Record:
        return _read(self._locate(uri) or uri, warc, offset, record_id)

    def _newest(self, url: str, where: str) -> Attempt | None:
        if not self._db.rows("attempts"):
            return None
        select = f"""from {self._db.table("attempts", urls.host(url))}
            where {where} and outcome = 'fetched' and type != 'metadata'
            order by date desc limit 1"""
        return next(iter(list(self._db.engine.structs(Attempt, select))), None)


def _asked_with(body: bytes | None) -> str:
    if body is None:
        return "method = ''"
    return f"method = 'POST' and post_body = '{base64.b64encode(body).decode()}'"


def _read(uri: str, warc: str, offset: int, record_id: str | None) -> Record:
    with storage.open_read(uri) as stream:
        return reader.read_at(stream, warc, offset, record_id)


class TaskCaptures:
    """What this task has fetched, which no table lists yet. It is kept on disk."""

    def __init__(self) -> None:
        self.locate: Callable[[str], str] = str  # Gives the present location of one of its WARCs.
        self._db = sqlite3.connect("")
        self._db.execute("create table held (key primary key, warc, offset, page, id)")
        self._db.execute("create index ids on held (id)")
        self._db.execute("create table asked (key primary key, may_pass) without rowid")

    def add(self, url: str, body: bytes | None, record: Record, may_be_page: bool) -> None:
        row = _key(url, body), record.file, record.offset, may_be_page, record.header.record_id
        self._db.execute("replace into held values (?, ?, ?, ?, ?)", row)

    def read(self, url: str, body: bytes | None) -> Record | None:
        return self._read_at(self._select("warc, offset from held", url, body))

    def read_id(self, record_id: str | None) -> Record | None:
        places = self._db.execute("select warc, offset from held where id = ?", (record_id,))
        return self._read_at(places.fetchone())

    def _read_at(self, place: tuple[str, int] | None) -> Record | None:
        return _read(self.locate(place[0]), place[0], place[1], None) if place else None

    def may_be_page(self, url: str) -> bool:
        return any(self._select("page from held", url, None) or ())

    def note_asked(self, url: str, body: bytes | None, may_pass: bool) -> None:
        """For a page. `may_pass` says that it failed, and that another run may do better."""
        self._db.execute("replace into asked values (?, ?)", (_key(url, body), may_pass))

    def asked(self, url: str, body: bytes | None) -> bool | None:
        """Gives `may_pass`, or None if no page has had it fetched."""
        row = self._select("may_pass from asked", url, body)
        return bool(row[0]) if row else None

    def close(self) -> None:
        self._db.close()

    def _select(self, what: str, url: str, body: bytes | None) -> Any:
        return self._db.execute(f"select {what} where key = ?", (_key(url, body),)).fetchone()


def _key(url: str, body: bytes | None) -> bytes:
    return url.encode() if body is None else url.encode() + b" " + body
