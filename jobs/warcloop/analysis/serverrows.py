"""A mapper's facts about each server, added up in memory and then sent to the reducers."""

from msgspec import structs

from warcloop import urls
from warcloop.analysis import shuffle, stats
from warcloop.analysis.captures import Found
from warcloop.crawldb.history import Attempt
from warcloop.crawldb.schema import ServerRow
from warcloop.crawldb.servers import ServerFacts, add_counts
from warcloop.rules import robots

_ROBOTS_REDIRECTS = 5
_MOST_BYTES, _SERVER_BYTES = 16 << 20, 1500


class ServerRows:
    def __init__(self, output: shuffle.Output, total: ServerFacts) -> None:
        self._output, self._total = output, total
        self._facts: dict[str, ServerFacts] = {}
        self._bytes = 0
        self._robots_trail: tuple[str, str, int] | None = None  # Target, origin, redirects.

    @property
    def is_full(self) -> bool:
        return self._bytes > _MOST_BYTES

    def begin_archive(self) -> None:
        self._robots_trail = None

    def count(self, found: Found, attempt: Attempt, is_postdated: bool) -> None:
        stats.count(self._of(attempt.origin), found.capture, attempt.outcome == "fetched")
        self._note_robots(found, attempt, is_postdated)

    def count_continuations(self, url: str, size: int) -> None:
        counters = ("bytes", "success_bytes", "novel_bytes", "warc_novel_content_bytes")
        add_counts(self._of(urls.origin(url)).counts, dict.fromkeys(counters, size))

    def flush(self) -> None:
        for origin, facts in self._facts.items():
            facts.trim()
            self._total.merge(facts.counters())
            shard = self._output.shard(origin)
            self._output.add(ServerRow(origin, shard, facts), shard)
        self._facts, self._bytes = {}, 0

    def _of(self, origin: str) -> ServerFacts:
        if origin not in self._facts:
            self._facts[origin] = ServerFacts()
            self._bytes += _SERVER_BYTES
        return self._facts[origin]

    def _note_robots(self, found: Found, attempt: Attempt, is_postdated: bool) -> None:
        capture, trail, self._robots_trail = found.capture, self._robots_trail, None
        origins = stats.robots_origins(capture)
        redirects = 0
        # Our own records say whose rules a redirect led to. Another crawler's show it by order.
        if trail and trail[0] == capture.url and not capture.visit:
            origins.add(trail[1])
            redirects = trail[2]
        if not origins:
            return
        if (capture.status or 200) < 300:
            capture.robots_text = robots.to_text(found.record.body(robots.MAX_BYTES + 1).data)
        dated = structs.replace(capture, date=0) if is_postdated else capture
        for origin in origins:
            stats.count_robots(self._of(origin), dated, attempt)
            self._bytes += len(capture.robots_text or "")
        capture.robots_text = None  # The capture lives as long as its batch.
        if attempt.location and not capture.visit and redirects < _ROBOTS_REDIRECTS:
            first = trail[1] if trail and redirects else min(origins)
            self._robots_trail = (attempt.location, first, redirects + 1)
