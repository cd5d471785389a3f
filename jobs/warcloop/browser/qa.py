"""Loading an archive's pages with nothing but the archive, to see what they lack."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing

from warcloop import urls
from warcloop.browser import program
from warcloop.browser.archive import StoredCaptures
from warcloop.browser.messages import Answer, Loaded, Need, PageLoad
from warcloop.crawldb.engine import quote
from warcloop.crawldb.history import Attempt
from warcloop.crawldb.states import PAGE_TYPES
from warcloop.errors import UsageError
from warcloop.folder.locations import Locator
from warcloop.folder.snapshot import Snapshot
from warcloop.rules.hops import MAX_REDIRECTS
from warcloop.settings.secrets import without_user_info

log = logging.getLogger(__name__)


def missing(
    snapshot: Snapshot, typed: Sequence[str], browser: str | None
) -> Iterator[dict[str, str]]:
    """A row for each `page` and each `url` that it lacks. With no URL typed, of every HTML page."""
    path = program.find(browser or snapshot.rules.settings.browser)
    from warcloop.browser.chromium import Browsers

    stored = StoredCaptures(snapshot.indexed, Locator(snapshot.folder, snapshot.manifest))
    pages = [_given(text, stored) for text in typed] or _all_pages(snapshot)
    with closing(Browsers(path)) as browsers:
        for url in pages:
            if not (page := _answer(stored, stored.find(url))):
                log.warning("%s cannot be read from its archive", url)
                continue
            load = PageLoad(url, page, snapshot.rules.sites.at(url).agent)
            browsers.start(load)
            for lacked, method in sorted(_serve(load, stored)):
                yield {"page": url, "url": lacked} | ({"method": method} if method else {})


def _serve(load: PageLoad, stored: StoredCaptures) -> set[tuple[str, str]]:
    lacked = set()
    while not isinstance(event := load.events.get(), Loaded):
        if isinstance(event, Exception):
            raise event
        url, capture = event.url, stored.find_similar(event.url, event.body)
        if event.need == Need.LATER:  # The browser will not follow its redirects.
            url, capture = _follow(url, capture, stored)
        else:
            event.answer(_answer(stored, capture))
        if not capture:
            lacked.add((url, "" if event.body is None else "POST"))
    if event.outcome != "rendered":
        log.warning("%s may lack more: %s", load.url, event.detail)
    return lacked


def _follow(
    url: str, capture: Attempt | None, stored: StoredCaptures
) -> tuple[str, Attempt | None]:
    for _ in range(MAX_REDIRECTS):
        if capture and capture.location:
            url, capture = capture.location, stored.find(capture.location)
    return url, capture


def _answer(stored: StoredCaptures, capture: Attempt | None) -> Answer | None:
    held = stored.read(capture) if capture else None
    return Answer.of(*held) if held else None


def _given(text: str, stored: StoredCaptures) -> str:
    url = urls.from_typed(text) or ""
    url, capture = _follow(url, stored.find(url) if url else None, stored)
    if not capture:
        raise UsageError(f"the archive holds no page {without_user_info(text)}")
    return url


def _all_pages(snapshot: Snapshot) -> Iterator[str]:
    """A batch at a time, since the look-ups need the engine in between."""
    db, last, types = snapshot.indexed, "", ", ".join(map(quote, PAGE_TYPES))
    while rows := db.engine.run(f"""select url from {db.table("urls")}
            where state = 'fetched' and coalesce(status, 200) = 200 and media_type in ({types})
                and url ^@ 'http' and not ends_with(url, '/robots.txt')
                and url in (select url from {db.table("attempts")} where method = '')
                and url > {quote(last)} order by url limit 1000"""):
        for (last,) in rows:
            yield last
