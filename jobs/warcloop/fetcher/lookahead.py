"""Look-ahead: a task follows the links that it finds on the domains of its own list.

It is a guess, and analysis is the authority. Whatever is turned down here is still in the WARCs,
so it only waits for the next round. While a download keeps that round from coming, the task also
takes up domains that are new to the crawl.

`_admit` is the one place that says whether a link may be queued, and `_charge` the one that says
whether a budget has a place for it.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache
from math import inf

from warcloop import urls
from warcloop.crawldb import routes
from warcloop.crawldb.known import KnownDomains
from warcloop.crawldb.routes import Route, RouteKind
from warcloop.crawldb.states import StateRules
from warcloop.fetcher.familywatch import FamilyWatch
from warcloop.fetcher.hosts import host_key
from warcloop.fetchlist import FetchItem, HostPlan, Role

# These bound a task's memory. Links beyond them wait for the next round.
MOST_QUEUED = 100_000
MOST_SEEN = 500_000
MOST_FOREIGN = 20_000  # Links to other domains, and domains that are taken up.
_TAKEN = -1  # In place of a priority: no route can improve on it.


class LookAhead:
    def __init__(self, rules: StateRules, known: KnownDomains, per_host: int | None) -> None:
        """`per_host` is how many new URLs `max_urls` has left for each listed host."""
        self.wake: Callable[[str], object] = lambda host: None  # Told of a host with new work.
        self.listed: set[str] = set()  # Hosts.
        self.deferred: set[str] = set()  # Hosts that seem to have work for the next round.
        self._rules, self._known, self._per_host = rules, known, per_host
        self.families = FamilyWatch(rules, known.families)
        self._left: dict[str, float] = {}  # Of `max_urls`, for each domain of this task.
        self._taken = Counter[tuple[str, str]]()  # In this round, by host and site.
        self._new = Counter[tuple[str, str]]()  # Those of them that no budget had counted.
        self._seen: dict[int, int] = {}  # The best priority, by the URL's hash.
        self._queues: dict[str, list[tuple[int, str, Role, Route]]] = {}  # A heap for each host.
        self._foreign: dict[str, Route] = {}  # Links to other domains, for `take_up_domains`.
        self._queued = self._followed = 0
        self._host_of = lru_cache(1 << 14)(lambda origin: host_key(urls.host(origin)))
        # A site's pages repeat their links, and those that are turned down are not in `_seen`.
        self._role = lru_cache(1 << 12)(
            lambda url, kind, hops: rules.decide_one(url, Route(kind, hops)).role
        )

    @property
    def added(self) -> int:
        """URLs that it has given out, or still may."""
        return self._followed + self._queued

    def count(self, entries: Iterable[HostPlan | FetchItem]) -> Iterator[HostPlan | FetchItem]:
        """Passes the fetch list on, and notes its domains and what it takes of each allowance."""
        for entry in entries:
            if isinstance(entry, FetchItem):
                if (host := urls.host(entry.url)) not in self.listed:
                    self.listed.add(host)
                    domain = urls.registered_domain(host)
                    share = inf if self._per_host is None else self._per_host
                    self._left[domain] = self._left.get(domain, 0) + share
                if entry.verdict != "prerequisite":
                    key = host, self._rules.sites.at(entry.url).budget
                    self._taken[key] += 1
                    self._new[key] += not entry.counted
            yield entry

    def offer(self, route: Route, targets: Collection[str]) -> None:
        """Queues those of a page's links that may be fetched now."""
        if route.kind >= RouteKind.BARRED:
            return
        priority, seen = routes.priority(route.hops), self._seen
        for url in [url for url in targets if seen.get(hash(url), inf) > priority]:
            if role := self._admit(url, route):
                seen[hash(url)] = priority
                host = self._host_of(urls.origin(url))
                heapq.heappush(self._queues.setdefault(host, []), (priority, url, role, route))
                self._queued += 1
                self.wake(host)

    def next_priority(self, host: str) -> int | None:
        return queue[0][0] if (queue := self._queues.get(host)) else None

    def take(self, host: str, is_allowed: Callable[[str], bool]) -> FetchItem | None:
        """The host's best URL, breadth first. Those that robots.txt disallows are passed over."""
        while queue := self._queues.get(host):
            priority, url, role, route = heapq.heappop(queue)
            self._queued -= 1
            if not queue:
                del self._queues[host]
            if self._seen[hash(url)] == priority:  # Else it was queued again, by a shorter route.
                self._seen[hash(url)] = _TAKEN
                is_wanted = role != "link" or self.families.allows(url, route)
                if is_wanted and is_allowed(url) and self._charge(url):
                    self._followed += 1
                    return FetchItem(url, route.hops, route.via, role, seed=route.seed)
        return None

    def take_up_domains(self, choose: Callable[[set[str]], set[str]]) -> None:
        """Follows the links to other domains from now on, for those that `choose` gives back."""
        if not self._foreign or len(self._left) >= MOST_FOREIGN:
            return
        links, self._foreign = self._foreign, {}
        domains = {url: urls.registered_domain(self._host_of(urls.origin(url))) for url in links}
        chosen = choose(set(domains.values()))
        self._left.update(dict.fromkeys(chosen, inf))
        for url, domain in domains.items():
            if domain in chosen:
                self.deferred.discard(self._host_of(urls.origin(url)))
                self.offer(links[url], [url])

    def claim(self, url: str, page: str) -> bool:
        """For a URL that a page being rendered waits for: a place under `max_urls`, if any."""
        site, host = self._rules.sites.at(url), urls.host(url)
        key, domain = (host, site.budget), urls.registered_domain(urls.host(page))
        if not self._has_place(key, domain, site.max_urls):
            return False
        self._left[domain] -= 1
        self._new[key] += 1
        self._seen[hash(url)] = _TAKEN
        return True

    def _has_place(self, key: tuple[str, str], domain: str, most: int | None) -> bool:
        counted = self._known.counted.get(key, 0) + self._new[key]
        return self._left[domain] > 0 and (most is None or counted < most)

    def _admit(self, url: str, route: Route) -> Role | None:
        """May this link be queued? Gives the role that it is then fetched in."""
        origin = urls.origin(url)
        host = self._host_of(origin)
        is_own = urls.registered_domain(host) in self._left
        if not is_own and host in self.deferred and self._per_host is None:
            self._keep_foreign(url, route)
            return None
        role = self._role(url, route.kind, route.hops)
        if not role or urls.is_robots(url) or self._known.is_closed(origin):
            return None
        if len(self._seen) >= MOST_SEEN or self._queued >= MOST_QUEUED:
            self._defer(host)
        elif not is_own:
            self._defer(host)
            self._set_aside(url, route.via)
            self._keep_foreign(url, route)
        elif url in self._known:
            self._seen[hash(url)] = _TAKEN
        else:
            return role
        return None

    def _charge(self, url: str) -> bool:
        """Takes a place in each budget that applies, if all of them have one."""
        site, host = self._rules.sites.at(url), urls.host(url)
        key, domain = (host, site.budget), urls.registered_domain(host)
        if not self._has_place(key, domain, site.max_urls):
            return False
        if self._taken[key] >= (site.max_per_host or self._rules.settings.max_per_host):
            self._defer(host_key(host))
            return False
        self._left[domain] -= 1
        self._taken[key] += 1
        self._new[key] += 1
        return True

    def _set_aside(self, url: str, via: str) -> None:
        """Keeps a place under `max_urls` for another domain's URL, which may well come first."""
        domain = urls.registered_domain(urls.host(via))
        if 0 < self._left.get(domain, 0) < inf:
            self._left[domain] -= 1
            self._seen[hash(url)] = _TAKEN

    def _keep_foreign(self, url: str, route: Route) -> None:
        if len(self._foreign) < MOST_FOREIGN:
            self._foreign.setdefault(url, route)

    def _defer(self, host: str) -> None:
        if len(self.deferred) < MOST_QUEUED:
            self.deferred.add(host)
