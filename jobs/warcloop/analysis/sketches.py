"""What a page holds, as hashes that tell whether it is new to its family. No I/O.

Whatever a trap's pages vary by themselves is left out: numbers, dates, and echoes of the URL.
"""

import re
from collections.abc import Iterator

import regex

from warcloop import urls
from warcloop.crawldb.families import Sketch, pack
from warcloop.crawldb.history import Attempt
from warcloop.processing.page import Page
from warcloop.rules import families, hops
from warcloop.rules.families import SERIES, Step, StepKind
from warcloop.settings.model import DEFAULT_DEPTH

_SIBLINGS_FROM = 10  # Depth. Most links are to siblings, and so deep only a series has got.
_MOST_TEXT = 1 << 20
_PROSE = 150  # Characters of text in one piece that no list of chosen filters comes to.
# These steps rearrange the same things, so it is each word that must be new.
_REARRANGING = (StepKind.QUERY, StepKind.TREE, StepKind.HOST)
_NUMBER = regex.compile(rb"[0-9](?<!\w\d)[0-9]*\b")  # It skips ahead three times as fast as re.
_SPACED = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))
_DATE_NAME = re.compile(
    rb"\b(?:(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?|Jan(?:uary)?"
    rb"|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:tember)?"
    rb"|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?|\d\d?(?:st|nd|rd|th))\b"
)
_CARRIES_URL = re.compile("=(?:https?(?::|%3A)|/|%2F)")  # Such as ?share= and ?next=.
_DOCUMENT = re.compile(r"\.(?!ics|html?|php|aspx?|xml|rss|json)[a-z]\w{1,3}$")


def step_to(page: Page) -> Step | None:
    if not page.via or page.verdict == "prerequisite":
        return None
    return families.step(page.url, page.via, hops.depth(page.hops) >= _SIBLINGS_FROM)


def steps_from(page: Page) -> dict[str, Step]:
    siblings = hops.depth(page.hops) >= _SIBLINGS_FROM
    return families.steps(page.links.get("L", ()), page.url, siblings)


def mark_free_steps(page: Page, steps: dict[str, Step]) -> None:
    series = [target for target, step in steps.items() if step.kind in SERIES]
    if series and hops.may_step_freely(page.hops):
        page.links[hops.FREE_STEP] = {target: page.links["L"].pop(target) for target in series}


def is_evidence(attempt: Attempt) -> bool:
    """A failure says nothing of a page, and a revisit of the same URL nothing more."""
    if attempt.type == "revisit" and attempt.refers_to_url in (None, attempt.url):
        return False
    return attempt.outcome == "fetched" and attempt.type != "metadata"


def sketch(page: Page, attempt: Attempt, step: Step, steps: dict[str, Step]) -> Sketch:
    """A revisit has neither text nor links, and so is new in nothing but its URL."""
    url, kind = page.url, step.kind
    made = Sketch(step.family, url, 0, attempt.date)
    made.deep, made.steps = hops.depth(page.hops) >= DEFAULT_DEPTH, len(steps)
    if kind == StepKind.DATE:
        made.dates = families.shape(url)
    elif kind == StepKind.NUMBER:
        made.counters = pack(f"url {part}".encode() for part in families.counts_on(url, page.via))
    content = [link.encode() for link in _links(page, kind, steps)]
    if page.texts is None or page.needs_browser:
        is_whole = attempt.type not in ("revisit", "metadata") and not attempt.location
        content += [(attempt.digest or url).encode()] * is_whole
    else:
        text = "\n".join(dict.fromkeys(page.texts))[:_MOST_TEXT].encode(errors="replace")
        made.numbers = pack(_NUMBER.findall(text))  # With the echoes: a record's own id counts.
        content += _pieces(text, url, step)
    made.content = pack(content)
    return made


def _pieces(text: bytes, url: str, step: Step) -> list[bytes]:
    echoes = [*families.TOKEN.findall(url)[:8], step.parameter.partition("=")[2]]
    for echo in filter(None, echoes):
        text = text.replace(echo.encode(), b"")
    if step.kind == StepKind.DATE:
        text = _DATE_NAME.sub(b"0", text)
    text = _NUMBER.sub(b"", text)
    pieces = text.split(b"\n")
    if step.kind not in _REARRANGING:
        return pieces
    words, longest = _words(text), _PROSE + len(url)
    words -= _words(url.encode())
    return [*words, *[piece for piece in pieces if len(piece) > longest]]


def _words(text: bytes) -> set[bytes]:
    """Runs of letters, digits and bytes that are not ASCII."""
    return set(text.translate(_SPACED).split())


def _links(page: Page, kind: StepKind, steps: dict[str, Step]) -> Iterator[str]:
    """Each as it would be on any other page of the family that had the same link."""
    origin, folder = urls.origin(page.url), families.folder(page.url)
    own_numbers = set(families.NUMBER.findall(urls.path(page.url)))
    for hop, targets in page.links.items():
        for target in targets:
            if hop == "L" and (step := steps.get(target)):
                if step.kind == StepKind.SESSION:
                    yield target.replace(step.parameter, "")
                elif step.kind == StepKind.TREE:
                    yield from families.shape(urls.path(target)).split("/")
            elif kind == StepKind.TREE and target.startswith(folder):
                yield target.removeprefix(folder)
            elif kind == StepKind.HOST and target.startswith(origin):
                yield target.removeprefix(origin)
            elif hop == "E" or ("?" not in target and kind != StepKind.DATE):
                yield target
            elif _CARRIES_URL.search(target):
                continue
            elif kind == StepKind.DATE and _is_view_of_date(target, own_numbers):
                yield families.shape(target)
            else:  # A shop's links carry the chosen filters along.
                path, _, query = target.partition("?")
                yield from (f"{path}?{pair}" for pair in query.split("&"))


def _is_view_of_date(target: str, own_numbers: set[str]) -> bool:
    numbers = families.NUMBER.findall(urls.path(target))
    return own_numbers.issubset(numbers) and not _DOCUMENT.search(target)
