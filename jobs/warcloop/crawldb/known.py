"""What the tables say of the domains on a fetch list, for a task that follows links on them."""

import os
from bisect import bisect_right
from collections.abc import Iterator
from hashlib import md5
from itertools import groupby
from operator import itemgetter

from msgspec import json

from warcloop import urls
from warcloop.crawldb.engine import quote
from warcloop.crawldb.families import FamilyRow
from warcloop.crawldb.politeness import plan_host
from warcloop.crawldb.schema import Waiting
from warcloop.crawldb.servers import ServerFacts
from warcloop.crawldb.states import StateRules
from warcloop.crawldb.store import CrawlDb, host_sql, shard_of
from warcloop.fetchlist import HostPlan

_HOST = host_sql("origin")
_DIGITS = 16
_BLOCK = 240 * (_DIGITS + 1)  # Bytes of the file that are read to find one URL.
_MOST_FAMILIES = 1000
_decode_facts = json.Decoder(ServerFacts).decode


def new_domains(db: CrawlDb, domains: set[str]) -> set[str]:
    """Those of which no server has been asked and no URL is wanted. It errs only toward fewer."""
    if not domains:
        return domains
    among = f"shard in ({', '.join(str(shard_of(domain)) for domain in domains)})"
    rows = db.engine.run(f"""select shard from {db.table("servers")} where {among}
        union select shard from {db.table("counts")} where {among} and state != 'out_of_scope'""")
    known = {shard for (shard,) in rows}
    return {domain for domain in domains if shard_of(domain) not in known}


class KnownDomains:
    """It outlives the engine, and holds no URL in memory."""

    def __init__(self) -> None:
        self.backlog: set[str] = set()  # Hosts with more URLs due than one round takes.
        self.closed: set[str] = set()  # Hosts and origins that can be given no further URL.
        self.counted: dict[tuple[str, str], int] = {}  # Toward a site's max_urls, by host and site.
        self.families: dict[str, FamilyRow] = {}
        self._digests = os.open(os.devnull, os.O_RDONLY)
        self._marks: list[bytes] = []  # The first digest of each block of the file.

    def load_queues(self, db: CrawlDb, where: str, max_per_host: int) -> None:
        """`where` asks of `shard`."""
        rows = db.engine.stream(f"""
            select host, any_value(waiting), sum(take) >= {max_per_host} from {db.table("queues")}
            where {where} group by host having count(waiting) > 0""")
        for host, waiting, is_full in rows:
            self.closed.add(host)
            if waiting == Waiting.BUDGET and is_full:
                self.backlog.add(host)

    def load(
        self, db: CrawlDb, where: str, rules: StateRules, listed: set[str]
    ) -> Iterator[HostPlan]:
        """Gives the plans of the domains' hosts that are not `listed`."""
        queues = f"(from {db.table('queues')} where {where})"
        own = f"shard in (select shard from {queues} where take > 0 or expired is not null)"
        if any(site.max_urls is not None for site in rules.settings.site):
            rows = db.engine.stream(f"""select {_HOST}, budget, sum(urls) from {db.table("counts")}
                where {own} and counted and max_urls is not null group by all""")
            self.counted = {(host, budget): count for host, budget, count in rows}
        if db.rows("families"):
            select = f"""select * replace (if(is_watched, seen, '') as seen)
                from {db.table("families")} where {own}
                order by is_watched desc, last_date desc limit {_MOST_FAMILIES}"""
            self.families.update((row.family, row) for row in db.engine.structs(FamilyRow, select))
        # A host with a backlog may have millions of URLs, and none of them is asked about.
        origins = f"""select origin from {db.table("counts")}
            where {own} and {_HOST} not in (select host from {queues} where waiting is not null)"""
        self._load_urls(db, f"origin in ({origins})")
        if db.rows("servers"):
            yield from self._load_servers(db, own, rules, listed)

    def __contains__(self, url: str) -> bool:
        """Whether the URL has been asked for, or the frontier has it. It errs only toward yes."""
        digest = md5(url.encode(), usedforsecurity=False).hexdigest()[:_DIGITS].encode()
        block = bisect_right(self._marks, digest) - 1
        return block >= 0 and digest in os.pread(self._digests, _BLOCK, block * _BLOCK)

    def close(self) -> None:
        os.close(self._digests)

    def _load_urls(self, db: CrawlDb, where: str) -> None:
        """As a sorted file of digests, a line each."""
        path = db.engine.new_path()
        db.engine.run(f"""copy (
            select md5(url)[:{_DIGITS}] from {db.table("urls")}
            where {where} and (state != 'out_of_scope' or history is not null) order by all
            ) to {quote(path)} (format csv, header false)""")
        self.close()
        self._digests = os.open(path, os.O_RDONLY)
        starts = range(0, os.path.getsize(path), _BLOCK)
        self._marks = [os.pread(self._digests, _DIGITS, start) for start in starts]

    def _load_servers(
        self, db: CrawlDb, where: str, rules: StateRules, listed: set[str]
    ) -> Iterator[HostPlan]:
        rows = db.engine.stream(f"""
            select {_HOST} as host, origin, facts, awaits_cutoff from {db.table("servers")}
            where {where} order by host""")
        for host, alike in groupby(rows, itemgetter(0)):
            servers = {
                origin: _decode_facts(facts)
                for _, origin, facts, has_trouble in alike
                if has_trouble or host not in listed
            }
            for origin, facts in servers.items():
                if rules.robots_view(facts, rules.sites.at(origin + "/")).failure:
                    self.closed.add(origin)
            if host not in listed:
                plan, is_abandoned = plan_host(host, servers, rules)
                if is_abandoned:
                    self.closed.add(host)
                yield plan

    def is_closed(self, origin: str) -> bool:
        return origin in self.closed or urls.host(origin) in self.closed
