"""A body as UTF-8 bytes, whatever its encoding was. Text as `str` could take four times as much."""

import codecs
import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

import turbohtml
from turbohtml.detect import detect

from warcloop.processing.page import Page
from warcloop.warc import http
from warcloop.warc.payload import MAX_BLOCK

_PRESCAN, _HEAD = 1024, 1 << 16  # Where a meta tag should name the encoding, and where it may.
_GUESSED_FROM = 1 << 20
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.I | re.A)
_META_CHARSET = re.compile(rb"charset=[^>]*+>")
_DECLARATION = re.compile(rb"""\s*+(?:<\?xml\s[^>]*?encoding\s*+=|@charset)\s*+["']([\w.:-]++)""")
_UTF16_XML = {b"<\0?\0": "utf-16le", b"\0<\0?": "utf-16be"}
# The Python codecs that write what browsers mean by these names.
_ENCODERS = {
    "big5": "big5hkscs",
    "euc-kr": "cp949",
    "iso-8859-8-i": "iso-8859-8",
    "shift_jis": "cp932",
    "windows-874": "cp874",
    "x-mac-cyrillic": "mac-cyrillic",
    "x-user-defined": "ascii",
    **dict.fromkeys(("utf-16le", "utf-16be", "replacement"), "utf-8"),
}
_ASCII = "".join(map(chr, range(128)))
_NOT_ASCII = bytes(range(128, 256))


class Document(NamedTuple):
    data: bytes
    query_encoding: str = "utf-8"

    def text(self, start: int, end: int) -> str:
        return self.data[start:end].decode(errors="replace")

    def inner(self, text: str) -> "Document":
        """Markup or CSS that this document holds in escaped form."""
        return Document(text.encode(errors="replace"), self.query_encoding)

    def as_sent(self, reference: str) -> str:
        """A browser sends a query in its page's encoding, though the path is always UTF-8."""
        if self.query_encoding == "utf-8" or reference.isascii():
            return reference
        location, mark, query = reference.partition("?")
        sent = quote(query.encode(self.query_encoding, "warcloop-query"), safe=_ASCII)
        return location + mark + sent


def read(data: bytes, content_type: str | None) -> Document:
    """Decoded as the HTML standard says."""
    encoding = _encoding(data, content_type or "").lower()
    if encoding == "utf-8":
        return Document(data)
    utf8 = data.decode(f"whatwg-{encoding}").encode().removeprefix(codecs.BOM_UTF8)
    return Document(utf8, _ENCODERS.get(encoding, encoding))


def of(page: Page) -> Document:
    if "document" not in page.notes:
        data, encoding = read(page.body, http.content_type(page.headers))
        if len(data) > MAX_BLOCK:  # As UTF-8, a legacy encoding's text can be three times as long.
            page.limits["body_size"] = 1
        page.notes["document"] = Document(data[:MAX_BLOCK], encoding)
    document: Document = page.notes["document"]
    return document


def _encoding(data: bytes, content_type: str) -> str:
    """A byte order mark, then the header, then what the body declares, then a guess."""
    charset = _CHARSET.search(content_type)
    label = charset[1] if charset else _UTF16_XML.get(data[:4])
    if label and (found := _cached(data[:3], label)):
        return found
    # Up to its meta tag, a page is mostly like the others of its site.
    meta = _META_CHARSET.search(data, 0, _PRESCAN)
    if found := (meta and _cached(data[: meta.end()])) or _declared(data[:_PRESCAN]):
        return found
    declaration = _DECLARATION.match(data, 0, _PRESCAN)
    if declaration and (found := _cached(b"", declaration[1].decode())):
        return "utf-8" if found.lower().startswith("utf-16") else found  # It was read as ASCII.
    sample = data[:_GUESSED_FROM].rstrip(_NOT_ASCII)  # A cut character would rule out UTF-8.
    if sample.isascii() and b"\x1b" not in sample:  # ISO-2022-JP is ASCII with escapes.
        return "utf-8"
    return _declared(data[:_HEAD]) or detect(sample).encoding or "utf-8"


def _declared(start: bytes, label: str | None = None) -> str | None:
    """The standard's name for the encoding that a mark, the label or a meta tag gives."""
    with suppress(LookupError):
        tree = turbohtml.parse(start, encoding=label, positions=False)
        if tree.encoding_confidence == "certain":
            return tree.encoding
    return None


_cached = lru_cache(maxsize=256)(_declared)  # Few labels and openings serve nearly every page.


def _escape_in_query(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    missing = error.object[error.start : error.end]
    return "".join(f"%26%23{ord(character)}%3B" for character in missing), error.end


codecs.register_error("warcloop-query", _escape_in_query)
