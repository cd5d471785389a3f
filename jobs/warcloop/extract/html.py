"""Links in HTML, XHTML and SVG."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, islice
from typing import Any

from turbohtml import Element, Namespace, XPath
from turbohtml.query import Query

from warcloop import urls
from warcloop.extract import css, document, elements, markup, media, modules, nofollow, shell, xml
from warcloop.extract.document import Document
from warcloop.processing.page import MAX_URL, Page
from warcloop.processing.processor import Processor

MAX_NESTING = 4  # Of documents in srcdoc attributes, conditional comments and the like.
MAX_TITLE = 1000
MAX_TEXTS = 10_000

_REPEATED_TEXT = 16 << 20
_SMALL = 1 << 15  # Bytes of a nested document whose tree fits in memory beside the page's.
# Internet Explorer's. `//` would first list every node.
_CONDITIONALS: Any = XPath("/descendant::comment()[starts-with(., '[if ')]")
# The parser takes the content of these as text, but it is markup to an older browser.
_FALLBACKS = ("iframe", "noembed", "noframes")
_SPECIAL = ("applet", "base", "meta", "script", "style", "svg", "title")
_NAMES = (*elements.BY_NAME, *_FALLBACKS, *_SPECIAL)
_BASE_TAG = re.compile(rb"<base[\s/]", re.IGNORECASE)
_TITLE_END = re.compile(rb"</title\s*>", re.IGNORECASE)
_TITLE_WITHIN = 1 << 18
_WORD = re.compile(r"[^\t\n\f\r ]+")

ByName = defaultdict[str, list[Element]]


class HtmlExtractor(Processor):
    """All that a browser would load or a reader could follow."""

    name = "html"

    def should_process(self, page: Page) -> bool:
        return media.kind(page) == "html"

    def process(self, page: Page) -> None:
        source = document.of(page)
        if page.media_type.endswith("xml"):
            xml.XmlReader(page, source).add_stylesheet()
            source = source._replace(data=markup.from_xml(source.data))
        reader = HtmlReader(page, source, page.url)
        reader.read()
        page.notes["base"] = reader.base


def read_title(page: Page) -> None:
    """Sets `page.title` alone, for an analysis that follows no links."""
    if media.kind(page) == "html" and (end := _TITLE_END.search(page.body, 0, _TITLE_WITHIN)):
        start = document.read(page.body[: end.end()], page.headers.get("Content-Type"))
        for fragment in markup.parse(start.data):
            HtmlReader(page, start, page.url).note_title(list(fragment.tree.iter_elements("title")))


class HtmlReader:
    """Adds one document's links to a page. A document within the page has a depth above 0."""

    def __init__(self, page: Page, source: Document, base: str, depth: int = 0) -> None:
        self.base = base
        self._page = page
        self._source = source
        self._depth = depth
        self._has_base = False
        # The parser reopens an unclosed `<a>` or `<b>` in each paragraph, with all its attributes.
        self._text_left = 2 * len(source.data) + _REPEATED_TEXT
        self._inner: dict[Document, None] = {}

    def read(self) -> None:
        if self._depth > MAX_NESTING:
            self._page.limits["nested_documents"] = 1
            return
        for fragment in markup.parse(self._source.data):
            if self._page.full:
                return
            if not fragment.is_whole and not self._has_base:
                self._find_base()
            self._read_fragment(fragment)
            if self._text_left < 0:
                self._page.limits["links_per_page"] = 1
            is_alone = all(len(inner.data) < _SMALL for inner in self._inner)
            if fragment.is_whole and is_alone and not self._depth:
                self._page.notes["tree"] = fragment.tree  # For its text, if that is asked for.
            del fragment  # Or the trees of nested documents would be in memory together.
            while self._inner:
                inner, _ = self._inner.popitem()
                HtmlReader(self._page, inner, self.base, self._depth + 1).read()

    def _find_base(self) -> None:
        """A base applies to the links before it too, which may be in an earlier fragment."""
        if _BASE_TAG.search(self._source.data):
            for bases in map(_bases, markup.parse(self._source.data)):
                self._set_base(bases)
                if self._has_base:
                    break
        self._has_base = True

    def _read_fragment(self, fragment: markup.Fragment) -> None:
        page, tree = self._page, fragment.tree
        named: ByName = defaultdict(list)
        for element in tree.iter_elements(_NAMES):
            named[element.tag].append(element)
        if "base" in named:
            self._set_base(_base_hrefs(named["base"]))
        anchors = self._hrefs(tree.iter_elements("a"))
        holders = self._holders(fragment, named)
        self._note_inner(fragment, named)
        found = [("L", "a/@href", anchors), *self._attribute_links(holders)]
        for hop, source, references in found:
            self._add(hop, source, references)
        self._read_metas(named["meta"])
        self._read_applets(named["applet"])
        self._read_styles(fragment, named["style"])
        if fragment.dropped_tag:
            page.limits["attribute_size"] = 1
        if not self._depth:
            self.note_title(named["title"])
            has_script = not media.is_error(page) and modules.note_inline(page, named["script"])
            if has_script and fragment.is_whole and "svg" not in page.media_type:
                page.needs_browser = shell.is_shell(tree, len(anchors))
            if page.wants_texts:
                tree.remove("script,style")
                page.texts = [*(page.texts or ()), *islice(tree.stripped_strings, MAX_TEXTS)]

    def _holders(self, fragment: markup.Fragment, named: ByName) -> Iterable[Element]:
        """The elements that may have a link in an attribute, less the plain anchors."""
        found = [*chain.from_iterable(filter(None, map(named.get, elements.BY_NAME)))]
        found += fragment.tree.select(elements.ANYWHERE)
        if self._page.media_type.endswith("xml"):  # There SVG's elements may have a prefix.
            found += fragment.tree.select(elements.IN_SVG)
        elif "svg" in named:
            found += Query(named["svg"]).find(elements.IN_SVG)
        return dict.fromkeys(found)

    def _read_styles(self, fragment: markup.Fragment, styles: list[Element]) -> None:
        sheets = [markup.raw_text(style).encode(errors="replace") for style in styles]
        if fragment.tail_of == "style":
            sheets.append(fragment.tail)
        if sheets:
            self._add("E", "style/#text", chain.from_iterable(map(css.references, sheets)))

    def _note_inner(self, fragment: markup.Fragment, named: ByName) -> None:
        texts = [comment.data for comment in _CONDITIONALS(fragment.tree)]
        if not named.keys().isdisjoint(_FALLBACKS):
            texts += [frame.attr("srcdoc") or "" for frame in named["iframe"]]
            texts += [markup.raw_text(element) for tag in _FALLBACKS for element in named[tag]]
        if texts:
            self._inner = dict.fromkeys(map(self._source.inner, filter(elements.may_link, texts)))
        if fragment.tail_of in (*_FALLBACKS, "noscript"):
            if self._depth:  # Each level would hold another copy of most of the page.
                self._page.limits["nested_documents"] = 1
            else:
                self._inner[self._source._replace(data=fragment.tail)] = None

    def _hrefs(self, anchors: Iterable[Element]) -> dict[str, None]:
        hrefs: dict[str, None] = {}
        left = self._text_left
        for anchor in anchors:
            if (href := anchor.attr("href")) is not None:
                hrefs[href] = None
                if (left := left - len(href)) < 0:
                    break
        self._text_left = left
        return hrefs

    def _read_applets(self, applets: list[Element]) -> None:
        for applet in applets:
            folder = (applet.attr("codebase") or ".").removesuffix("/") + "/"
            files = filter(elements.names_a_file, elements.applet_files(applet.attr))
            self._page.add_links(files, "E", "applet", base_url(folder, self.base))

    def _attribute_links(self, holders: Iterable[Element]) -> list[elements.Found]:
        alike: defaultdict[tuple[str, str, str], dict[str, None]] = defaultdict(dict)
        is_wanted, left = elements.WANTED.__contains__, self._text_left
        for element in holders:
            tag, attribute = element.tag, element.attr
            role = elements.role(tag, attribute) if tag in elements.HAVE_ROLES else ""
            for key in filter(is_wanted, element.attrs):
                if (text := attribute(key)) is not None:
                    alike[tag, key, role][text] = None
                    left -= len(text)
            if left < 0:
                break
        self._text_left = left
        return [
            found for kind, texts in alike.items() if (found := elements.links(*kind, texts))[2]
        ]

    def _set_base(self, hrefs: list[str]) -> None:
        if hrefs and not self._has_base:
            self.base, self._has_base = base_url(hrefs[0], self.base), True

    def note_title(self, titles: list[Element]) -> None:
        for title in titles:
            if self._page.title is not None:
                return
            if title.namespace is Namespace.HTML and _is_live(title):
                words = _WORD.findall(title.text.lstrip()[: 10 * MAX_TITLE])
                self._page.title = " ".join(words)[:MAX_TITLE]

    def _read_metas(self, metas: list[Element]) -> None:
        found: defaultdict[str, list[str]] = defaultdict(list)
        for meta in metas:
            attribute = meta.attr
            if content := attribute("content"):
                name = attribute("name")
                key = attribute("http-equiv") or attribute("property") or name or ""
                if role := elements.METAS.get(key.lower()):
                    found[role].append(content)
                elif name and not self._depth:
                    nofollow.note_meta(self._page, name, content)
        for role, texts in found.items():
            self._add(*elements.links("meta", "content", role, texts))

    def _add(self, hop: str, found_by: str, references: Iterable[str]) -> None:
        if hop != "E" and media.is_error(self._page):
            return
        if self._source.query_encoding != "utf-8":
            references = map(self._source.as_sent, references)
        self._page.add_links(references, hop, found_by, self.base)


def base_url(reference: str, fallback: str) -> str:
    base = urls.resolve(reference, fallback)
    return base if base and len(base) <= MAX_URL else fallback


def _bases(fragment: markup.Fragment) -> list[str]:
    return _base_hrefs(fragment.tree.select("base"))


def _base_hrefs(bases: list[Element]) -> list[str]:
    return [href for base in bases if (href := base.attr("href")) is not None and _is_live(base)]


def _is_live(element: Element) -> bool:
    """What a template holds has no effect on its document."""
    return element.closest("template") is None
