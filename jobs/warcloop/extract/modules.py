"""What scripts load by name: modules, workers and the entries of import maps."""

import re
from collections.abc import Iterator
from typing import Any

from turbohtml import Element

from warcloop.extract import document, javascript, markup, media, values
from warcloop.processing.page import Page
from warcloop.processing.processor import Processor

MAX_CLASSIC_SCRIPT = 4096  # A longer inline one is nearly always data, and slow to search.

_TYPES = {
    **dict.fromkeys(("", "text/javascript", "application/javascript"), "classic"),
    "module": "module",
    "importmap": "importmap",
}
# Each match of _LOADS leaves one of these in the raw script, where a slash may start a comment.
# They are apart since a search is fastest for a pattern that starts with plain characters.
_BEFORE_URL = rb"""\s*+(?:\(\s*+)?(?:/|["'`](?:[./\\]|http))"""
_HINTS = (
    re.compile(rb"import(?:\.meta|Scripts|%b)" % _BEFORE_URL),
    re.compile(rb"from" + _BEFORE_URL),
    re.compile(rb"Work(?:er\s*+[(?./]|let\.)"),
    re.compile(rb"__vite__mapDeps"),
)
_IS_URL = r"(?:\.{0,2}/|https?://)"  # Any other specifier is a name for an import map to resolve.
# The look-ahead lists each branch's first letter, which halves the time of a search.
_LOADS = re.compile(
    rf"""(?=[finsW])(?:(?<![\w$.])(?:
        (?:import|from)\s*+"(?P<static>{_IS_URL}[^"]*+)"
      | import\s*+\(\s*+"(?P<dynamic>{_IS_URL}[^"]*+)"\s*+[,)]
      | new\s++URL\s*+\("(?P<asset>[^"]++)(?<![/.])",
        \s*+(?:""\s*+\+\s*+)?import\.meta\.url\s*+,?\s*+\)
      | new\s++(?:Shared)?Worker\s*+\("(?P<worker>[^"]++)"\s*+[,)]
      )
      | (?:serviceWorker\s*+\??\.register|Worklet\.addModule)\s*+\("(?P<service>[^"]++)"\s*+[,)]
      | \bimportScripts\s*+\((?P<list>(?:"[^"]*+",?){{1,1000}})\)
    )""".encode(),
    re.X,
)
_IMPORT = re.compile(r"import\b")
_QUOTED = re.compile(r'"([^"]*)"')
# Vite lists here what each lazy chunk needs. Its style sheets are named nowhere else.
_VITE_FILES = re.compile(rb'__vite__mapDeps=[^\[]{1,80}\[((?:"[^"]*+",?){1,20000})\]')


class ModuleExtractor(Processor):
    """Static imports, literal import(), workers and import maps, in files and inline scripts."""

    name = "modules"

    def should_process(self, page: Page) -> bool:
        return "scripts" in page.notes or media.kind(page) == "script"

    def process(self, page: Page) -> None:
        if media.kind(page) == "script":
            _read_script(page, document.of(page).data, page.url, _loading_page(page))
            return
        base = page.notes["base"]
        for kind, data in page.notes["scripts"]:
            if kind == "importmap":
                page.add_links(_mapped(values.json_object(data)), "E", "import map", base)
            else:
                _read_script(page, data, base, base)


def note_inline(page: Page, scripts: list[Element]) -> bool:
    """Keep a page's inline scripts that may load something. True if any script would run."""
    runs = False
    for script in scripts:
        if kind := _TYPES.get((script.attr("type") or "").lower()):
            runs, text = True, markup.raw_text(script)
            if not text or (kind == "classic" and len(text) > MAX_CLASSIC_SCRIPT):
                continue
            if (
                kind == "importmap"
                or "Worker" in text
                or ("import" in text and _IMPORT.search(text))
            ):
                page.notes.setdefault("scripts", {})[kind, text.encode(errors="replace")] = None
    return runs


def _loading_page(page: Page) -> str | None:
    """The page whose script element loaded this script, where the hop path shows that."""
    return page.via if page.via and page.hops.endswith("E") and page.hops[-2:-1] != "E" else None


def _read_script(page: Page, script: bytes, base: str, page_url: str | None) -> None:
    if not any(hint.search(script) for hint in _HINTS):
        return
    code = javascript.outline(script)
    for match in _LOADS.finditer(code):
        if page.full:
            return
        kind = match.lastgroup or ""
        text = match[kind].decode(errors="replace")
        if kind == "list":
            page.add_links(_QUOTED.findall(text), "E", "importScripts", base)
        elif kind not in ("worker", "service"):
            page.add_links([text], "E", "import.meta.url" if kind == "asset" else "import", base)
        elif page_url or text.startswith(("/", "http:", "https:")):
            # A worker's URL is relative to the page, not to the script that starts it.
            page.add_links([text], "E", "worker", page_url or base)
    if listed := _VITE_FILES.search(code):
        _add_vite_files(page, _QUOTED.findall(listed[1].decode(errors="replace")), base)


def _add_vite_files(page: Page, files: list[str], base: str) -> None:
    """They are relative to the site's base, which shows in a chunk that is imported too."""
    imported = {url.rpartition("/")[2]: url for url in page.links.get("E", ())}
    for file in files:
        if (url := imported.get(file.rpartition("/")[2], "")).endswith("/" + file):
            base = url.removesuffix(file)
            break
    else:
        files = [file for file in files if file.startswith(".")]
    page.add_links(files, "E", "import", base)


def _mapped(import_map: dict[str, Any]) -> Iterator[str]:
    scopes = values.table(import_map, "scopes").values()
    for entries in map(values.table, (import_map.get("imports"), *scopes)):
        for url in entries.values():
            # One that ends in a slash maps a prefix, and names no file.
            if isinstance(url, str) and re.match(_IS_URL, url) and not url.endswith("/"):
                yield url
