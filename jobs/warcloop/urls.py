"""URL identity: the WHATWG form, without fragment, user info and session ids.

A normal URL is ASCII with no space, and its path starts at the first slash from index 8 on. So the
other functions here, and SQL, can simply slice it.
"""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import repeat
from operator import attrgetter
from typing import Any

from can_ada import parse

_PATH_SESSION = re.compile(r";jsessionid=[^/;]*", re.I)
# `sid` often names a story or a section, so only a value as long as a digest counts.
_QUERY_SESSION = re.compile(
    r"(?:jsessionid|phpsessid|oscsid|aspsessionid[a-z]{8})=.*|sid=[0-9a-z]{32}", re.I
)
# The end of any such name. A search is fastest for a pattern that starts with a plain character.
_SESSION_NAME = re.compile(r"=(?i:(?<=sid=)|(?<=sessionid=)|(?<=cftoken=)|(?<=sessionid.{8}=))")
_COLDFUSION_SESSION = {"cfid", "cftoken"}  # A session only as a pair.
_SCHEME = re.compile(r"[a-z][a-z0-9+-]*:(?!\d+(?:[/?#]|$))", re.I | re.A)
_WEB = ("http://", "https://")
FILE_TRANSFER = ("ftp://", "sftp://")
WHOIS = "whois://"  # As Heritrix writes it, `whois://SERVER/QUERY`. No link or seed can name one.
_PORTS = {"http": 80, "https": 443, "ftp": 21, "sftp": 22, "whois": 43}
_PUNYCODE = re.compile("(xn-)-", re.I | re.A)
_MASK = "~-~"
_HREF = attrgetter("href")
_parse_base = lru_cache(maxsize=1)(parse)  # A page resolves many batches against one base.
# No name this long resolves, and IDNA takes quadratic time over one.
_MAX_HOST = 1000
_LONG_HOST = re.compile(
    rf"[\0- ]*+(?:[a-zA-Z\t\n\r]++:|[/\\][\t\n\r]*+[/\\])[/\\\t\n\r]*+[^/\\?#]{{{_MAX_HOST}}}"
)


def normalize(url: str) -> str | None:
    """The identity of an absolute URL in a scheme that we speak. None for anything else."""
    if len(url) > _MAX_HOST and _LONG_HOST.match(url):
        return None
    try:
        href = parse(url).href
    except (ValueError, TypeError):
        href = _with_invalid_punycode(url)
    return _trim(href) if href.startswith(_WEB) else _not_web(href, (*FILE_TRANSFER, WHOIS))


def resolve(reference: str, base: str) -> str | None:
    """The identity of the URL that a reference names. None if it names none."""
    return next(iter(resolve_all((reference,), base)), None)


def resolve_all(references: Iterable[str], base: str) -> list[str]:
    """The URLs that references name, in order. Bad ones are dropped; repeats may stay."""
    # Most repeats differ only in their fragments.
    texts = list(dict.fromkeys(references))
    if "#" in (text := "".join(texts)):
        texts = list({_without_fragment(text) if "#" in text else text: 0 for text in texts})
    if len(text) > _MAX_HOST and max(map(len, texts)) > _MAX_HOST:
        texts = [text for text in texts if len(text) <= _MAX_HOST or not _LONG_HOST.match(text)]
    found: list[str] = []
    try:
        hrefs = map(_HREF, map(_parse_base(base).__add__, texts))
    except (ValueError, TypeError):
        hrefs = map(_with_invalid_punycode, texts, repeat(base))
    while True:
        try:
            found.extend(hrefs)  # The loop runs in C. What came before a bad reference is kept.
            break
        except (ValueError, TypeError):
            found.append(_with_invalid_punycode(texts[len(found)], base))
    # Few URLs hold a session id, and one look at them all costs less than a call for each.
    text = "".join(found)
    if not _SESSION_NAME.search(text):
        web = [_trim(h) if "@" in h or "#" in h else h for h in found if h.startswith(_WEB)]
        if len(web) == len(found) or "ftp://" not in text:
            return web
    normal = (_trim(h) if h.startswith(_WEB) else _not_web(h, FILE_TRANSFER) for h in found)
    return list(filter(None, normal))


def _not_web(href: str, schemes: tuple[str, ...]) -> str | None:
    """WHATWG has rules for ftp's host and path, which serve the others too. None has a query."""
    if not href.startswith(schemes):
        return None
    name, _, rest = href.partition(":")
    try:
        given, url = parse(href), parse(f"ftp:{rest}")
    except (ValueError, TypeError):
        return None
    number, root = int(given.port or _PORTS[name]), f"{name}://{url.hostname}"
    if number != _PORTS[name] or len(root) < 8:  # `ftp://a/` would be too short to slice.
        root += f":{number}"
    return f"{root}{url.pathname}" if given.hostname else None


def _without_fragment(reference: str) -> str:
    """Unless a space comes before it: at the end, that space would be dropped."""
    rest = reference.partition("#")[0]
    return reference if "" < rest[-1:] <= " " else rest


def from_typed(text: str) -> str | None:
    """A URL as a person types it: http where it has no scheme."""
    text = text.strip()
    url = normalize(text if _SCHEME.match(text) else "http://" + text.removeprefix("//"))
    return None if url and url.startswith(WHOIS) else url


def _with_invalid_punycode(reference: str, base: str = "") -> str:
    """What can-ada 3 refused, or "". The standard keeps an ASCII host whose `xn--` label is bad."""
    text = f"{base} {reference}"
    if _MASK in text or not _PUNYCODE.search(text):
        return ""
    reference, base = (_PUNYCODE.sub(rf"\1{_MASK}", part) for part in (reference, base))
    try:
        url = parse(base) + reference if base else parse(reference)
    except (ValueError, TypeError):
        return ""
    # Any such label now came from a host that is not ASCII, and there a bad one is an error.
    return "" if "xn--" in url.hostname else str(url.href).replace(_MASK, "-")


def _trim(href: str) -> str:
    if "#" in href:
        href = href[: href.index("#")]
    if "@" in href:
        scheme, _, authority, rest = href.split("/", 3)
        href = f"{scheme}//{authority.rpartition('@')[2]}/{rest}"
    return _without_session(href) if "=" in href and _SESSION_NAME.search(href) else href


def _without_session(url: str) -> str:
    site = origin(url)
    location, mark, query = url[len(site) :].partition("?")
    location, cuts = _PATH_SESSION.subn("", location)
    pairs = query.split("&")
    kept = [pair for pair in pairs if not _QUERY_SESSION.fullmatch(pair)]
    names = [pair.partition("=")[0].lower() for pair in kept]
    if _COLDFUSION_SESSION.issubset(names):
        kept = [p for p, name in zip(kept, names, strict=True) if name not in _COLDFUSION_SESSION]
    if kept != pairs and not any(kept):
        mark, kept = "", []
    url = site + location + mark + "&".join(kept)
    # A cut can leave a dot segment behind.
    return site + path(parse("http://a" + path(url)).href) if cuts else url


def scheme(url: str) -> str:
    return url.partition(":")[0]


def is_web(url: str) -> bool:
    return url.startswith(_WEB)


def origin(url: str) -> str:
    """Scheme, host and port, with no slash after them."""
    return url[: url.index("/", 8)]


def path(url: str) -> str:
    """Path and query."""
    return url[url.index("/", 8) :]


def is_robots(url: str) -> bool:
    return url.endswith("/robots.txt") and path(url) == "/robots.txt"


def host(url: str) -> str:
    """Of a URL or an origin. An IPv6 address keeps its brackets."""
    authority = url.split("/", 3)[2]
    if ":" in authority and authority[-1] != "]":
        return authority[: authority.rindex(":")]
    return authority


def port(url: str) -> int:
    """Of a URL or an origin, the default one too."""
    given = url.split("/", 3)[2][len(host(url)) + 1 :]
    return int(given) if given else _PORTS[scheme(url)]


def server_key(url: str) -> str:
    """Heritrix's key: `a.org`, `a.org:443` or `a.org:8080`."""
    authority = url.split("/", 3)[2]
    return f"{authority}:443" if url.startswith("https") and authority == host(url) else authority


def is_address(name: str) -> bool:
    # WHATWG allows a numeric last label only in an IPv4 address.
    return name.startswith("[") or name.rpartition(".")[2].isdigit()


@lru_cache(maxsize=1 << 16)
def registered_domain(name: str) -> str:
    """By the public suffix list. An address or a bare suffix is its own domain."""
    name = name.rstrip(".") or name
    if name.count(".") < 2 or is_address(name):
        return name
    if "xn--" not in name:
        return str(public_suffixes().privatesuffix(name) or name)
    # The list is in Unicode, and spelling it all in Punycode would be slow.
    labels = name.split(".")
    domain = public_suffixes().privatesuffix(".".join(map(_in_unicode, labels))) or name
    return ".".join(labels[-1 - domain.count(".") :])


def _in_unicode(label: str) -> str:
    decoded = label[4:].encode().decode("punycode", "ignore") if label.startswith("xn--") else ""
    return label if decoded.isascii() else decoded


@cache
def public_suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(accept_encoded_idn=False)


def surt(url: str) -> str:
    """Heritrix's form for prefix rules, where https counts as http: `http://(org,a,)/p?q`."""
    name = host(url)
    labels = name if is_address(name) else ",".join(reversed(name.split("."))) + ","
    return f"http://({labels}{url.split('/', 3)[2][len(name) :]}){path(url)}"
