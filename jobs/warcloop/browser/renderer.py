"""Rendering in a fetch task: the page's requests go through the host queues, like any other.

`render` is a part of the page's host queue, which waits for it. So a host's pages are rendered one
after another, and between the browser's requests the scheduler serves the other hosts.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from warcloop import times, urls
from warcloop.analysis import captures, links
from warcloop.browser import program, sampling
from warcloop.browser.archive import Held, StoredCaptures, TaskCaptures
from warcloop.browser.messages import (
    Answer,
    Loaded,
    Need,
    PageLoad,
    PageRequest,
    without_cache_busters,
)
from warcloop.crawldb.routes import Linker, RouteKind
from warcloop.crawldb.states import PAGE_TYPES, StateRules
from warcloop.crawldb.store import CrawlDb
from warcloop.extract import builtin
from warcloop.fetcher.hostqueue import HostQueues
from warcloop.fetcher.scheduler import FetchSteps
from warcloop.fetchlist import FetchItem, Previous
from warcloop.folder.locations import Locator
from warcloop.processing.chain import Chain
from warcloop.processing.page import Page
from warcloop.settings.secrets import is_reference
from warcloop.warc.capture import describe
from warcloop.warc.header import Fields
from warcloop.warc.rendering import SOURCE, Rendering
from warcloop.warc.written import Written

if TYPE_CHECKING:
    from warcloop.browser.chromium import Browsers

MOST_BROWSERS = 3  # Of one task. More than one, since a page mostly waits for its host's pause.
MOST_FETCHES = 1000  # For one page. The next run goes on from there.
# Requests that a page may make one after another: for URLs that differ only in a time or a random
# number, for one path on another domain (a chat, say), and for one path on its own.
MOST_POLLS, MOST_FOREIGN_REPEATS, MOST_REPEATS = 3, 10, 100
_RECEIPT = 64  # A POST with no longer an answer has loaded no content.
_MOST_SEEN = 500_000
_POLL = 0.005
_UTF8 = Fields([("Content-Type", "text/html; charset=utf-8")])


@dataclass
class _Visit:
    """One page's rendering, as far as it has come."""

    url: str
    linker: Linker
    requests: dict[str, None] = field(default_factory=dict)  # Method and URL.
    found: dict[str, str] = field(default_factory=dict)  # Hop by URL.
    fetches: int = 0
    has_posted: bool = False  # It loaded content by a POST that the archive lacked.
    lacks: str = ""  # Why a later rendering might show more.
    repeats: dict[str, tuple[int, float]] = field(default_factory=dict)  # And the last one's time.

    def is_polling(self, request: PageRequest) -> bool:
        """Our pauses stop the page's clock, so one that keeps asking would never be done."""
        key, most = without_cache_busters(request.url), MOST_POLLS
        if key == request.url:
            key = key.partition("?")[0]
            most = MOST_REPEATS if _is_same_domain(key, self.url) else MOST_FOREIGN_REPEATS
        count, last = self.repeats.get(key, (0, 0.0))
        count += request.time > last  # Those that were made together count once.
        self.repeats[key] = count, time.monotonic()
        if count > most == MOST_REPEATS:
            self.lacks = f"it keeps asking for {key[:200]}"
        return count > most


class Renderer:
    def __init__(
        self, rules: StateRules, db: CrawlDb, locator: Locator, claim: Callable[[str, str], bool]
    ) -> None:
        """`claim` takes a place in the budgets for a URL, if there is one."""
        self._rules, self._claim, self._stored = rules, claim, StoredCaptures(db, locator)
        self._path = program.find(rules.settings.browser)
        self._stack = ExitStack()
        self._own = self._stack.enter_context(closing(TaskCaptures()))
        self._extractors = Chain(builtin.extractors(rules.settings), rules.sites)
        self._extractors.start()
        self._sampler = sampling.Sampler()
        self._seen: set[int] = set()  # URLs that pages have named, with a browser or without.
        self._fetching: set[tuple[str, bytes | None]] = set()
        self._rendering = self._waiting = 0

    def close(self) -> None:
        self._stack.close()

    def note(self, written: list[Written], locate: Callable[[str], str]) -> None:
        self._own.locate = locate
        for found in map(captures.of_written, written):
            if found and (visit := found.capture.visit):
                capture = found.capture
                if visit.outcome == "fetched" and visit.verdict != "prerequisite":
                    may_be_page = capture.kind == "revisit" or capture.media_type in PAGE_TYPES
                    body = capture.post and capture.post[1]
                    self._own.add(capture.url, body, found.record, may_be_page)

    def has_asked(self, url: str) -> bool:
        return self._own.asked(url, None) is not None

    def render(self, item: FetchItem, queues: HostQueues) -> FetchSteps[None]:
        """Renders a URL that has been fetched, if it is a page and the settings want that."""
        site, recorder = self._rules.sites.at(item.url), queues.session.recorder
        if site.render == "never" or item.verdict == "prerequisite" or not urls.is_web(item.url):
            return
        recorder.flush()
        if not (item.render_only or self._own.may_be_page(item.url)):
            return
        record = Rendering(
            outcome="skipped", hops=item.hops, via=item.via, seed=item.seed, role=item.verdict
        )
        held, date = self._page(item.url), 0.0
        if held and (page := self._read(item, held)):
            date, features = held.record.header.date or 0, None
            if site.render == "auto" and not page.needs_browser:
                features = sampling.features_of(page)
                if not features:
                    record.detail = "it has no script"
                elif not self._sampler.wants(item.url, features):
                    record.detail = "rendering found nothing new on pages like it"
            if not record.detail:
                del held, page  # Thousands of hosts may wait for a browser.
                found_new = yield from self._with_browser(item, queues, record)
                if features:
                    self._sampler.note(features, found_new)
        elif item.render_only:
            record.outcome, record.detail = "incomplete", "its capture cannot be read"
            date = stored.date if (stored := self._stored.find(item.url)) else 0
        else:
            return
        # Not before the capture, whatever the clock of its crawler said.
        recorder.record_rendering(item.url, record.to_block(), max(times.now(), date))

    @cached_property
    def _browsers(self) -> "Browsers":
        from warcloop.browser.chromium import Browsers

        return self._stack.enter_context(closing(Browsers(self._path)))

    def _page(self, url: str) -> Held | None:
        stored = None if (own := self._own_capture(url, None)) else self._stored.find(url)
        return self._stored.read(stored) if stored else own

    def _read(self, item: FetchItem, held: Held) -> Page | None:
        """With the links that need no browser. None if it is no page."""
        page = captures.page_of(item.url, held.payload, item.hops, item.via, item.verdict)
        if page.media_type not in PAGE_TYPES or page.status not in (200, None):
            return None
        self._extractors.process(page)
        if len(self._seen) > _MOST_SEEN:
            self._seen.clear()
        self._seen.update(hash(url) for found in page.links.values() for url in found)
        return page

    def _with_browser(
        self, item: FetchItem, queues: HostQueues, record: Rendering
    ) -> FetchSteps[bool]:
        """Fills the record in. True if the browser found anything new."""
        self._waiting += 1
        while self._rendering >= MOST_BROWSERS:
            yield min(0.05 * self._waiting, 60)
        self._waiting -= 1
        held = self._page(item.url)
        page, answer = held and self._read(item, held), held and Answer.of(*held)
        if not (page and answer):
            record.outcome, record.detail = "incomplete", "it is too large for the browser"
            return False
        visit = _Visit(item.url, links.linker_of(page, item.seed, self._rules))
        load = PageLoad(item.url, answer, self._rules.sites.at(item.url).agent)
        running = self._browsers.start(load)
        self._rendering += 1
        try:
            loaded = yield from self._serve(load, visit, queues)
        except BaseException:
            running.cancel()
            raise
        finally:
            self._rendering -= 1
        record.outcome, record.detail = loaded.outcome, loaded.detail
        if visit.lacks and loaded.outcome == "rendered":
            record.outcome, record.detail = "incomplete", visit.lacks
        record.nofollow, record.shell = page.nofollow, page.needs_browser
        for shown in self._documents(loaded):
            record.nofollow |= shown.nofollow
            for hop, targets in sorted(shown.links.items()):
                for url in targets:
                    visit.found.setdefault(url, hop if hop == "E" else "L")
        for url in filter(None, map(urls.normalize, loaded.navigations)):
            visit.found.setdefault(url, "L")
        record.requests = list(visit.requests)
        record.outlinks = [
            (url, hop)
            for url, hop in visit.found.items()
            if url != item.url and url not in page.links.get(hop, ())
        ]
        return self._has_new(visit, record)

    def _documents(self, loaded: Loaded) -> Iterator[Page]:
        for address, markup in loaded.documents:
            if url := urls.normalize(address):
                page = Page(url, media_type="text/html", headers=_UTF8, load=markup.encode)
                self._extractors.process(page)
                yield page

    def _has_new(self, visit: _Visit, record: Rendering) -> bool:
        fresh = set()
        for url, hop in record.outlinks:
            if (key := hash(without_cache_busters(url))) not in self._seen:
                self._seen.add(key)
                route = visit.linker.route(visit.url, hop, SOURCE, False)
                if self._rules.decide_one(url, route).role:
                    fresh.add(url)
        return visit.has_posted or bool(self._stored.unknown(fresh))

    def _serve(self, load: PageLoad, visit: _Visit, queues: HostQueues) -> FetchSteps[Loaded]:
        while True:
            if load.events.empty():
                yield _POLL
                continue
            event = load.events.get()
            if isinstance(event, Loaded):
                return event
            if isinstance(event, Exception):
                raise event
            visit.requests[f"{'GET' if event.body is None else 'POST'} {event.url}"] = None
            if event.body is None:
                visit.found[event.url] = "E"
            if event.need != Need.LATER:
                held = yield from self._get(event, visit, queues)
                event.answer(Answer.of(*held) if held else None)
                yield None

    def _get(
        self, request: PageRequest, visit: _Visit, queues: HostQueues
    ) -> FetchSteps[Held | None]:
        url, body = key = request.url, request.body
        origin = urls.origin(url)
        askers = {urls.origin(visit.url), request.headers.get("Origin", origin)}  # Page and frame.
        if askers != {origin} and self._has_secrets(url):
            return None  # One site's script must not act, or read, with our login at another.
        while key in self._fetching:  # For another page.
            yield 10 * _POLL
        queues.session.recorder.flush()
        if held := self._own_capture(url, body):
            return held
        stored = self._stored.find(url, body)
        held = self._stored.read(stored) if stored else None
        if stored and held and stored.date >= self._rules.cutoffs.captures:
            return held
        if self._own.asked(url, body) is None and (item := self._admit(request, visit, queues)):
            if stored and held and body is None and not stored.truncated:
                item.previous = _previous(held)
            visit.fetches += 1
            self._own.note_asked(url, body, may_pass=False)
            self._fetching.add(key)
            try:
                plan = self._stored.plan(urls.host(url), self._rules)
                done = yield from queues.fetch_now(item, plan)
            finally:
                self._fetching.remove(key)
            self._own.note_asked(url, body, may_pass=not done or done.outcome == "failed")
            queues.session.recorder.flush()
            held = self._own_capture(url, body) or held
            if held and body is not None:
                visit.has_posted |= held.payload.body(_RECEIPT).over_limit
        # Pages are full of other people's scripts that are gone for good.
        if not held and self._own.asked(url, body) and _is_same_domain(url, visit.url):
            visit.lacks = visit.lacks or f"{url[:200]} failed"
        return held

    def _own_capture(self, url: str, body: bytes | None) -> Held | None:
        record = self._own.read(url, body)
        if record is None or record.header.type != "revisit":
            return Held(record, record) if record else None
        header = record.header
        original = self._own.read_id(header.refers_to) or self._stored.read_original(header, url)
        return Held(record, original) if original else None

    def _admit(self, request: PageRequest, visit: _Visit, queues: HostQueues) -> FetchItem | None:
        """As the frontier would. Its host queue sees to robots.txt."""
        url, route = request.url, visit.linker.route(visit.url, "E", SOURCE, False)
        # A frame of another domain is not waited for, so it is left to that domain's task.
        if request.need == Need.FRAME and not _is_same_domain(url, visit.url):
            return None
        role = route.kind < RouteKind.BARRED and self._rules.decide_one(url, route).role
        if not role:
            return None
        if visit.is_polling(request):
            visit.found.pop(url, None)  # Nor is a later round to fetch it.
            return None
        if visit.fetches >= MOST_FETCHES:
            visit.lacks = f"it needs more than {MOST_FETCHES} files"
        elif not queues.session.budget.allows(url):
            visit.lacks = "what it needs is beyond max_bytes"
        elif not self._claim(url, visit.url):
            visit.lacks = "what it needs is beyond max_urls"
        else:
            return FetchItem(
                url,
                route.hops,
                route.via,
                role,
                seed=route.seed,
                headers=request.headers,
                post=request.body,
            )
        return None

    def _has_secrets(self, url: str) -> bool:
        headers, origin = self._rules.sites.at(url).headers, urls.origin(url)
        has_login = any(each.origin == origin for each in self._rules.settings.credential)
        return has_login or any(map(is_reference, headers.values()))


def _is_same_domain(one: str, other: str) -> bool:
    return urls.registered_domain(urls.host(one)) == urls.registered_domain(urls.host(other))


def _previous(held: Held) -> Previous:
    full = describe("", held.payload, None)
    return Previous(
        full.date,
        full.status,
        full.digest,
        full.record_id,
        full.etag,
        full.last_modified,
        full.chunked,
    )
