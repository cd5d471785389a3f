"""Families of URLs, and the steps by which a family produces its own members.

A link is a step if its target is a variation of the page's own URL. Only steps can go on for
ever, so only the pages that a step led to are examined for what they bring.
"""

import re
from collections.abc import Iterable
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from warcloop import urls
from warcloop.rules.hosting import HOSTING_DOMAINS

TOKEN = re.compile(r"\b(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{8,64}\b")  # Such as a session's.
NUMBER = re.compile(r"\d+")

_LONGEST = 4096
_TREE_FROM = 3  # Slashes in a path. Nearer the root, a folder within a folder is no sign.
_RANDOM = re.compile(r"[A-Za-z\d]{6,}|[\da-f-]{36}")
_SLUG = re.compile("[A-Za-z][-_][A-Za-z]+[-_][A-Za-z]")  # An article's, below its date.
_JOINER = re.compile(r"[,+]|%2C")  # Of filters in one path segment.
_STEM = re.compile(r"[^\d?]*")
_BEFORE_NUMBER = re.compile(r"(?<![A-Za-z\d])[A-Za-z]*\d")
_DATE = re.compile(
    r"(?<!\d)[12]\d{3}(?:[-/_.][01]?\d|[01]\d[0-3]\d|&m\w*=\d\d?)(?!\d)"
    r"|(?<![a-z])(?:cal|[ck]alend[a-z]*|agenda|year|month|week|day|date)[^a-z\d][^\d]{0,30}\d",
    re.IGNORECASE,
)


class StepKind(Enum):
    NUMBER = auto()  # /page/2 to /page/3
    DATE = auto()  # /cal/2031/03 to /cal/2031/03/05
    SESSION = auto()  # /a?s=f3k9x2 to /b?s=77qpz1
    QUERY = auto()  # /shop?colour=red to /shop?colour=red&size=m, or /shop/red to /shop/red+m
    TREE = auto()  # /a/b/ to /a/b/c/
    HOST = auto()  # a.example.org to b.example.org
    SIBLING = auto()  # /posts/gulls to /posts/terns


SERIES = frozenset({StepKind.NUMBER, StepKind.DATE, StepKind.SESSION, StepKind.SIBLING})


class Step(NamedTuple):
    kind: StepKind
    family: str
    parameter: str = ""  # Of a session: `name=value`.


class _Parts(Struct, gc=False):
    host: str
    path: str
    path_shape: str
    query_shape: str
    parameters: dict[str, str]
    calendar: str | None  # Where the URL holds a date, its path up to the first digit.
    has_list: bool  # Its path may join filters.


def shape(text: str) -> str:
    return NUMBER.sub("#", TOKEN.sub("*", text))


def family_of(url: str, via: str) -> str:
    """Of any URL. One that no step led to goes by its folder, or by its path if it has a query."""
    if found := step(url, via):
        return found.family
    new = _parts(url[:_LONGEST])
    return new.host + (f"{new.path_shape}?*" if new.parameters else folder(new.path_shape) + "*")


def step(url: str, via: str, siblings: bool = False) -> Step | None:
    """None unless `url` is a variation of `via`, or with `siblings` lies in its folder."""
    if not via or len(url) > _LONGEST or len(via) > _LONGEST:
        return None
    new, old = _parts(url), _parts(via)
    if new.host != old.host:
        return _to_subdomain(new.host, old.host)
    is_dated = new.calendar is not None and new.calendar == old.calendar
    if is_dated and (siblings or not _SLUG.search(new.path, len(new.calendar or ""))):
        return Step(StepKind.DATE, f"{new.host}{new.calendar}<date>")
    for name, value in new.parameters.items() if old.parameters else ():
        before = old.parameters.get(name, value)
        if before != value and _RANDOM.fullmatch(value) and not _are_near(value, before):
            return Step(StepKind.SESSION, f"{new.host}/*?{name}=*", f"{name}={value}")
        # Such as ?next=, which holds the URL of the page before, and so that page's own ?next=.
        if before != value and name in value and (f"{name}%3D" in value or f"{name}=" in value):
            return Step(StepKind.QUERY, f"{new.host}/*?{name}=*")
    if new.path_shape == old.path_shape:
        family = new.host + new.path_shape + ("?*" if new.parameters else "")
        if new.query_shape == old.query_shape:
            return Step(StepKind.NUMBER, family)
        names, earlier = new.parameters.keys(), old.parameters.keys()
        # Other names altogether mean another kind of page, as from ?page=2 to ?article=7.
        if names and new.path == old.path and (names >= earlier or names <= earlier):
            return Step(StepKind.QUERY, family)
    if (new.has_list or old.has_list) and _changes_filters(new.path, old.path):
        return Step(StepKind.QUERY, f"{new.host}{_parent(new.path_shape)}*+*")
    if (slashes := new.path.count("/")) >= _TREE_FROM and slashes > old.path.count("/"):
        top = new.path[: new.path.index("/", 1) + 1]
        if f"{old.path}/".startswith(top):
            return Step(StepKind.TREE, f"{new.host}{shape(top)}**")
    if siblings and _parent(new.path) == _parent(old.path):
        return Step(StepKind.SIBLING, f"{new.host}{_parent(new.path_shape)}*")
    return None


def steps(targets: Iterable[str], via: str, siblings: bool) -> dict[str, Step]:
    """Those of a page's links that are steps. Most differ too early to be worth a closer look."""
    parts = _parts(via[:_LONGEST])
    host, path = parts.host, parts.path
    domain = urls.registered_domain(urls.host(via))
    top = "/" if siblings else path[: path.find("/", 1) + 1] or path
    near = f"//{host}{_BEFORE_NUMBER.split(top, 1)[0]}"
    has_query, own = "?" in via, f"//{host}/"
    return {
        url: found
        for url in targets
        if near in url or (has_query and "?" in url) or (own not in url and domain in url)
        if (found := step(url, via, siblings))
    }


def counts_on(url: str, via: str) -> list[str]:
    """The parts of a URL whose number is small or near the via's, as a counter's is."""
    parts = zip(*(re.split("[/?&]", urls.path(each)) for each in (url, via)), strict=False)
    return [
        new
        for new, old in parts
        if new != old
        and not TOKEN.search(new)
        and all(map(_are_near, NUMBER.findall(new), NUMBER.findall(old)))
    ]


def folder(url: str) -> str:
    return url[: url.partition("?")[0].rfind("/") + 1]


def _parent(path: str) -> str:
    return folder(path.removesuffix("/"))


def _changes_filters(one: str, other: str) -> bool:
    """Whether one path's last segment lists all that the other's does, and more."""
    parent = _parent(one)
    if parent != _parent(other):
        return False
    these, those = (set(_JOINER.split(path[len(parent) :].rstrip("/"))) for path in (one, other))
    return these > those or these < those


def _are_near(one: str, other: str) -> bool:
    is_number = one.isdecimal() and other.isdecimal() and max(len(one), len(other)) < 20
    return is_number and (len(one) < 6 or abs(int(one) - int(other)) <= 1000)


@lru_cache(maxsize=1 << 12)
def _to_subdomain(new: str, old: str) -> Step | None:
    name, other = urls.host(f"http://{new}"), urls.host(f"http://{old}")
    domain = urls.registered_domain(name)
    if name in (other, domain, f"www.{domain}") or domain != urls.registered_domain(other):
        return None
    return None if domain in HOSTING_DOMAINS else Step(StepKind.HOST, f"*.{domain}")


@lru_cache(maxsize=1 << 12)
def _parts(url: str) -> _Parts:
    host, _, rest = url.partition("//")[2].partition("/")
    path, _, query = f"/{rest}".partition("?")
    parameters = dict(pair.partition("=")[::2] for pair in query.split("&")) if query else {}
    has_list = "," in path or "+" in path or "%2C" in path
    if not NUMBER.search(rest):
        return _Parts(host, path, path, query, parameters, None, has_list)
    stem = _STEM.match(path) if _DATE.search(rest) else None
    calendar = stem and stem[0]
    return _Parts(host, path, shape(path), query and shape(query), parameters, calendar, has_list)
