"""Parse HTML with turbohtml, which builds the standard's tree.

A tree can take 50 times its markup in memory, and 2 kB for each tag where formatting elements are
left open. Thousands of those, closed out of order, also take quadratic time. So a large document is
cut before start tags, and parsed one fragment at a time.
"""

import re
from collections.abc import Iterator

import turbohtml
from msgspec import Struct
from turbohtml import TokenType

MAX_VALUE = 1 << 20  # Of one tag, without its data URLs, and of one value in CSS or XML.

_FRAGMENT = 1 << 18  # Any markup of this size gives a tree below 150 MB.
_WHOLE, _WHOLE_TAGS = 2 << 20, 1 << 16  # So does larger markup that has few tags.
_DATA_URL = re.compile(rb"""data:[^"'\s)>]{200,}+""")
# With no line breaks a token's column is its offset, and with no NUL or `&` its text stays narrow.
_FLATTEN = bytes.maketrans(b"\r\n\0&", b"  \x80\x80")
_LAST_COMMENT = turbohtml.XPath("(//comment())[last()]")
_EMPTY_RAW_TEXT = re.compile(rb"(<(script|style|title|textarea|iframe)(?:\s[^<>]*+|/))(?<=/)>")


class Fragment(Struct, gc=False):
    """A document, or a part of a large one."""

    tree: turbohtml.Document
    # Text too long for the tree follows it, with the name of the last element before that text.
    tail_of: str = ""
    tail: bytes = b""
    dropped_tag: bool = False  # One was above MAX_VALUE.
    is_whole: bool = True


def parse(data: bytes) -> Iterator[Fragment]:
    """Of UTF-8 markup. To bound memory, let go of each fragment before asking for the next."""
    if len(data) <= _FRAGMENT or (len(data) <= _WHOLE and data.count(b"<") <= _WHOLE_TAGS):
        yield Fragment(_tree(data))
        return
    start, context = 0, b""
    for tag, begin, inside, end in _stretches(data):
        if end - begin > _FRAGMENT:
            opening = _DATA_URL.sub(b"data:", memoryview(data)[begin:inside])
            dropped = bool(tag) and len(opening) > MAX_VALUE
            last = b"" if len(opening) > MAX_VALUE else opening + f"</{tag}>".encode("latin-1")
            tail = data[inside:end]
        elif end - start > _FRAGMENT or end == len(data):
            last, tag, tail, dropped = data[begin:end], "", b"", False
        else:
            continue
        # A comment lands in the innermost open element, so its ancestors say what to reopen.
        tree = _tree(context + data[start:begin] + last + b"<!---->" * (end < len(data)))
        start, context = end, _reopening(tree)
        yield Fragment(tree, tag, tail, dropped, is_whole=False)
        del tree


def from_xml(data: bytes) -> bytes:
    """In XHTML `<script/>` is a whole element, but in HTML it would swallow what follows."""
    return _EMPTY_RAW_TEXT.sub(rb"\1></\2>", data, _WHOLE_TAGS)


def raw_text(element: turbohtml.Element) -> str:
    """Of a style, a script or the like. In SVG these can nest, and each would repeat the text."""
    is_plain = element.namespace is turbohtml.Namespace.HTML or not element.select_one("*")
    return element.text if is_plain else ""


def attributes(tag: str) -> dict[str, str]:
    """From a start tag's text after its name. Names are in lower case, and values unescaped."""
    token = next(turbohtml.tokenize(f"<x {tag}>"), None)
    return dict(token.attrs or ()) if token else {}


def unescape(value: str) -> str:
    """Character references as an attribute takes them: `&copy=1` in a query is no sign."""
    if "&" not in value:
        return value
    return attributes('v="' + value.replace('"', "&quot;") + '"')["v"]


def _tree(data: bytes) -> turbohtml.Document:
    # Left as plain templates, shadow roots are searched with the rest of the tree.
    return turbohtml.parse(
        data, encoding="utf-8", positions=False, allow_declarative_shadow_roots=False
    )


def _stretches(data: bytes) -> Iterator[tuple[str, int, int, int]]:
    """From each start tag or comment to the next: the tag's name, start and end, and the end."""
    tag, begin = "", 0
    inside: int | None = 0
    for token in _tokens(data):
        if inside is None:
            inside = token.col
        if token.type is TokenType.START_TAG or token.type is TokenType.COMMENT:
            yield tag, begin, inside, token.col
            tag, begin, inside = (token.tag or "")[:32], token.col, None
    yield tag, begin, len(data) if inside is None else inside, len(data)


def _tokens(data: bytes) -> Iterator[turbohtml.Token]:
    tokenizer = turbohtml.Tokenizer(capture_attributes=False)
    for start in range(0, len(data), 1 << 16):
        chunk = data[start : start + (1 << 16)]
        yield from tokenizer.feed(chunk.translate(_FLATTEN).decode("latin-1"))
    yield from tokenizer.close()


def _reopening(tree: turbohtml.Document) -> bytes:
    """Start tags for the elements that are open at the end, such as the table that a cell needs."""
    found = _LAST_COMMENT(tree)
    if not isinstance(found, list) or not found or isinstance(found[0], str):
        return b""
    names = [node.tag[:32] for node in found[0].ancestors if isinstance(node, turbohtml.Element)]
    return "".join(f"<{name}>" for name in reversed(names)).encode()
