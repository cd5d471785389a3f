"""All that a task does at one host: robots.txt, the login, and the URLs with their retries."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Protocol

from warcloop import urls
from warcloop.crawldb import routes
from warcloop.fetcher import tries
from warcloop.fetcher.auth import FormLogin
from warcloop.fetcher.crawluri import CrawlUri, next_item
from warcloop.fetcher.exchange import Reply
from warcloop.fetcher.hosts import host_key
from warcloop.fetcher.lookahead import LookAhead
from warcloop.fetcher.robots import MOST_BOUNCES, RobotsCache
from warcloop.fetcher.scheduler import FetchSteps
from warcloop.fetcher.session import FetchSession
from warcloop.fetchlist import MAX_WAIT, FetchItem, HostPlan, RobotsAnswer
from warcloop.warc.metadata import FetchMetadata, Outcome
from warcloop.warc.written import Written

LOGIN, SKIPPED = "login failed", "skipped"
MOST_UNREAD = 8  # Pages of one host whose links look-ahead has yet to see.
MOST_ROBOTS_TEXT = 4 << 20  # With more in memory, few further hosts are begun.


class PageRenderer(Protocol):
    """What the package `browser` adds to a task."""

    def note(self, written: list[Written], locate: Callable[[str], str]) -> None:
        """Is shown each visit once it is written. `locate` finds a record's file."""

    def has_asked(self, url: str) -> bool: ...

    def render(self, item: FetchItem, queues: "HostQueues") -> FetchSteps[None]: ...


class HostQueues:
    """The queues of one task. Those of its fetch list are begun in the list's order."""

    def __init__(
        self, session: FetchSession, look_ahead: LookAhead | None, renderer: PageRenderer | None
    ) -> None:
        self.renderer = renderer
        self.session, self.robots, self.look_ahead = session, RobotsCache(session), look_ahead
        self.barred: dict[str, FetchMetadata] = {}  # Why nothing is asked of an origin.
        self._listed = session.listed.hosts()
        self._open: dict[str, HostQueue] = {}
        self._not_begun: deque[HostQueue] = deque()  # Opened by `append` or by look-ahead.
        self._asked_again: set[str] = set()
        self._planned: set[str] = set()  # Hosts that only a rendered page has led to.
        if look_ahead:
            look_ahead.wake = self._queue

    @property
    def crowded(self) -> bool:
        return self.robots.size > MOST_ROBOTS_TEXT

    def unfinished(self) -> set[str]:
        """The hosts that have a queue, or have yet to get one."""
        return {*self._open, *self.session.listed.hosts()}

    def begin_next(self) -> FetchSteps[None] | None:
        if not self._not_begun and (name := next(self._listed, None)):
            self._queue(name)
        return self._run(self._not_begun.popleft()) if self._not_begun else None

    def append(self, item: FetchItem) -> None:
        """Adds a URL of one of this task's domains. A queue that has ended is begun again."""
        self._queue(host_key(urls.host(item.url))).appended.append(item)

    def ask_again(self, item: FetchItem, target: str) -> None:
        """`item` has redirected back to `target`, which had sent us to it for a cookie."""
        domains = {urls.registered_domain(urls.host(url)) for url in (item.url, target)}
        if len(domains) == 1 and self._asked_again.isdisjoint((item.url, target)):
            self._asked_again.add(target)
            self.append(next_item(item, target, "R", item.verdict))

    def fetch_now(self, item: FetchItem, plan: HostPlan) -> FetchSteps[FetchMetadata | None]:
        """For a page that is being rendered and waits for it. The host may be another task's."""
        name, listed = host_key(plan.host), self.session.listed
        if name not in listed and name not in self._planned:
            self._planned.add(name)
            listed.add_plan(plan)
        queue = self._open.get(name) or HostQueue(name, self, takes_list=False)
        visit = yield from queue.fetch_now(item)
        if name not in self._open:
            self._keep_robots(queue, self.robots.forget(queue.host))
        return visit

    def _queue(self, name: str) -> "HostQueue":
        if name not in self._open:
            self._open[name] = HostQueue(name, self)
            self._not_begun.append(self._open[name])
        return self._open[name]

    def _run(self, queue: "HostQueue") -> FetchSteps[None]:
        try:
            yield from queue.run()
        finally:
            del self._open[queue.host.name]
            answers = self.robots.forget(queue.host)
        self._keep_robots(queue, answers)

    def _keep_robots(self, queue: "HostQueue", answers: dict[str, RobotsAnswer]) -> None:
        if answers and answers != queue.stored_robots:  # A later link may begin the queue again.
            self.session.listed.add_plan(HostPlan(queue.host.name, robots=answers))


_Answered = tuple[CrawlUri, Reply, FetchMetadata]  # The visit is not yet recorded.


class HostQueue:
    def __init__(self, name: str, queues: HostQueues, takes_list: bool = True) -> None:
        self._queues, self._session, self._robots = queues, queues.session, queues.robots
        plan, self._listed_robots = self._session.listed.plan(name)
        self.host, self.stored_robots = self._session.host(name, plan), plan.robots
        self._listed = self._session.listed.take_items(name) if takes_list else None
        if self._listed is None:
            self._listed_robots = []
        self.appended: deque[FetchItem] = deque()
        self._retries: deque[FetchItem] = deque()
        self._priority: int | None = None  # Of the link that was followed last.
        self._barred, self._look_ahead = queues.barred, queues.look_ahead

    def run(self) -> FetchSteps[None]:
        renderer = self._queues.renderer
        self._recall_robots()
        for item in self._listed_robots:
            yield from self._get_robots(item, item.url, listed=True)
        for item in self._order():
            if renderer and (item.render_only or renderer.has_asked(item.url)):
                yield from renderer.render(item, self._queues)
                self._session.recorder.progress.done += item.render_only
                yield None
                continue
            if not self._session.budget.allows(item.url):
                yield None
                continue
            visit = yield from self._visit(item)
            if renderer and visit.outcome == "fetched":
                yield from renderer.render(item, self._queues)
            elif visit.outcome == "retry":
                item.tries += 1
                (self._retries.appendleft if self.host.rate_limited else self._retries.append)(item)
            elif not visit.tries:
                yield None

    def fetch_now(self, item: FetchItem) -> FetchSteps[FetchMetadata | None]:
        """With its retries. None if the host is not to be asked for a long while."""
        self._recall_robots()
        while not self.host.abandoned and self.host.due(0) - time.monotonic() < MAX_WAIT:
            visit = yield from self._visit(item)
            if visit.outcome != "retry":
                return visit
            item.tries += 1
        return None

    def _recall_robots(self) -> None:
        for origin, answer in self.stored_robots.items():
            self._robots.learn(self.host, origin, answer)

    def _order(self) -> Iterator[FetchItem]:
        """New URLs between the retries, so that a few bad ones do not pass for a failing host."""
        host, listed, retries = self.host, self._listed, self._retries
        failed_before: deque[FetchItem] = deque()  # In an earlier round or run.
        while not host.abandoned:
            # After a 429 the refused URL goes first, or others would use up each new allowance.
            is_failing = 0 < host.failures < tries.URLS_GIVEN_UP and not host.rate_limited
            if retries and not (is_failing and (listed or failed_before)):
                yield retries.popleft()
            elif self.appended:
                yield self.appended.popleft()
            elif listed:
                item = listed.pop()
                if item.tries or (item.counted and not item.previous):
                    failed_before.append(item)
                else:
                    yield item
            elif followed := self._follow():
                yield followed
            elif failed_before:
                yield failed_before.popleft()
            else:
                return

    def _follow(self) -> FetchItem | None:
        if not (ahead := self._look_ahead):
            return None
        name, recorder = self.host.name, self._session.recorder
        unread = recorder.unread.get(self.host, 0)
        # The host's newest pages may link to better URLs than any in its queue, or show a trap.
        if unread >= MOST_UNREAD or (unread and ahead.next_priority(name) != self._priority):
            recorder.flush()
        item = ahead.take(name, self._may_be_allowed)
        if not item:
            recorder.flush()
            item = ahead.take(name, self._may_be_allowed)
        self._priority = routes.priority(item.hops) if item else None
        return item

    def _may_be_allowed(self, url: str) -> bool:
        origin = urls.origin(url)
        rules, expires = self._robots.rules(self.host, origin, self._session.sites.at(url))
        return expires <= time.monotonic() or rules.check(url).allowed

    def _visit(self, item: FetchItem) -> FetchSteps[FetchMetadata]:
        """One try, and a second request where the server asks for a password or a login."""
        auth = self._session.credentials.at(item.url)
        login = auth if isinstance(auth, FormLogin) else None
        for is_first in (True, False):
            if login and not login.logged_in and not login.failure:
                yield from self._log_in(login, item)
            answered = yield from self._ask(item, login_failure=login.failure if login else "")
            if isinstance(answered, FetchMetadata):
                return answered
            uri, reply, visit = answered
            if uri.wants_credential and is_first:
                visit.outcome = "challenged"
            self._session.finish(uri, visit, reply)
            if visit.outcome != "challenged":
                break
        if uri.returns_to and visit.outcome == "fetched":
            self._queues.ask_again(item, uri.returns_to)
        return visit

    def _ask(
        self,
        item: FetchItem,
        *,
        read: bool = False,
        form: bytes | None = None,
        login_failure: str = "",
    ) -> FetchSteps[_Answered | FetchMetadata]:
        """The answer, or the visit, already recorded, that says why no request was made."""
        session, host, bounces = self._session, self.host, 0
        origin, site = urls.origin(item.url), session.sites.at(item.url)
        while True:
            rules, expires = self._robots.rules(host, origin, site)
            if barred := self._barred.get(origin):
                return self._refuse(item, barred.outcome, barred.reason, barred.detail)
            if expires <= time.monotonic():
                needed = next_item(item, origin + "/robots.txt", "P")
                yield from self._get_robots(needed, item.url, listed=False)
                continue
            if not (verdict := rules.check(item.url)).allowed:
                return self._refuse(item, "disallowed", "robots.txt", verdict.rule)
            if login_failure:
                return self._refuse(item, "failed", LOGIN, login_failure)
            uri = session.prepare(item, host, agent=verdict.agent, read=read, form=form)
            if uri.skipped:
                return self._refuse(item, "refused", SKIPPED, uri.skipped)
            uri.request.expires = expires
            has_more = self._listed or self._retries or self.appended or self._look_ahead
            uri.request.last = not (has_more or read)
            if reply := (yield uri.request):
                session.chain.read(uri, reply)
                visit = tries.judge(item, reply)
                if not (uri.wants_cookie and visit.outcome == "fetched" and bounces < MOST_BOUNCES):
                    return uri, reply, visit
                visit.outcome, bounces = "challenged", bounces + 1
                session.finish(uri, visit, reply)

    def _refuse(self, item: FetchItem, outcome: Outcome, reason: str, detail: str) -> FetchMetadata:
        visit = tries.metadata(item, outcome, reason, detail)
        self._session.recorder.record(item, visit)
        return visit

    def _get_robots(self, item: FetchItem, wanted: str, listed: bool) -> FetchSteps[None]:
        site = self._session.sites.at(wanted)
        barred = yield from self._robots.fetch(item, self.host, site, listed)
        if barred and self._robots.policy(site).needs_file:
            self._barred[urls.origin(item.url)] = barred

    def _log_in(self, login: FormLogin, wanted: FetchItem) -> FetchSteps[None]:
        """Gets the form, for its cookies and hidden fields, and posts it."""
        item = next_item(wanted, login.url, "P")
        form = None
        while True:
            answered = yield from self._ask(item, read=True, form=form)
            if isinstance(answered, FetchMetadata):
                login.failure = f"{answered.reason}: {answered.detail}"
                return
            uri, reply, visit = answered
            self._session.finish(uri, visit, reply)
            if visit.outcome == "retry":
                item.tries += 1
            elif visit.outcome != "fetched":
                login.failure = visit.reason
                return
            elif form is None:
                action, form = login.fill(reply.body(uri.request.limit))
                item = next_item(wanted, action, "P")
            else:
                jar = self._session.cookies.jar(uri.request)
                has_cookies = jar is not None and not jar.is_empty
                login.failure = login.refusal(reply, uri.wants_credential, has_cookies)
                login.logged_in = not login.failure
                return
