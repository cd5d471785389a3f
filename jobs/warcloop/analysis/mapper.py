"""The map side: archives and seeds become observations, each for one partition."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property
from itertools import groupby, islice

from msgspec import json, structs

from warcloop import storage, times, urls
from warcloop.analysis import captures, format1, links, revisits, shuffle, sketches, stats
from warcloop.analysis.captures import Found
from warcloop.analysis.context import rules_of, stored_seeds
from warcloop.analysis.methods import Methods
from warcloop.analysis.pagerows import PageRows
from warcloop.analysis.serverrows import ServerRows
from warcloop.analysis.splits import read_split
from warcloop.analysis.work import (
    AnalysisSpec,
    Format1Part,
    Forwarded,
    InputSplit,
    Joined,
    Journal,
    Originals,
    SeedFile,
    Totals,
    Unread,
    Work,
)
from warcloop.crawldb.families import Sketch
from warcloop.crawldb.history import Attempt
from warcloop.crawldb.routes import KIND_OF, Route, RouteKind
from warcloop.crawldb.schema import DamageRow, SegmentRow, ShortTrailerRow
from warcloop.crawldb.servers import add_counts
from warcloop.crawldb.states import StateRules
from warcloop.extract import html
from warcloop.fetchlist import FetchItem
from warcloop.processing import chain
from warcloop.processing.page import Page
from warcloop.progress import Progress
from warcloop.storage.lines import read_lines
from warcloop.warc import reader, segments
from warcloop.warc.capture import describe
from warcloop.warc.http import media_type_of
from warcloop.warc.ranges import file_of
from warcloop.warc.reader import Damage, Record
from warcloop.warc.written import Written

_LINK_TEXT = 1 << 18  # Characters of links that wait for their routes.
_SEEDS_AT_ONCE = 1024


class Mapper:
    def __init__(self, spec: AnalysisSpec) -> None:
        self._spec, self._rules = spec, rules_of(spec)
        self._chain = links.analysis_chain(self._rules, spec.sources) if spec.follow_links else None
        if self._chain:
            self._chain.start(spec.restored)
        self._output = shuffle.Output(spec)
        self._totals = Totals()
        self._rows = PageRows(spec, self._rules.settings.keep_links)
        self._servers = ServerRows(self._output, self._totals.servers)
        self._bytes_before = self._position = 0
        self._on_sketch: Callable[[Sketch], None] = lambda sketch: None

    @property
    def rules(self) -> StateRules:
        return self._rules

    def watch_links(
        self, watcher: shuffle.LinkWatcher, on_sketch: Callable[[Sketch], None]
    ) -> None:
        """A page's sketch is shown before its links."""
        self._output.watcher, self._on_sketch = watcher, on_sketch

    def progress(self) -> Progress:
        return Progress(bytes=self._bytes_before + self._position)

    def map(self, work: Work) -> Iterator[str]:
        match work:
            case InputSplit():
                yield from self._read(work)
            case SeedFile():
                yield from self.add_seeds(stored_seeds(work.uri))
            case Forwarded():
                yield from read_lines(work.uri)
            case Journal(partitions=1) if self._spec.partitions == 1:
                yield f"{shuffle.label(0)}\t{shuffle.JOURNAL}\t{json.encode(work.uri).decode()}\n"
            case Journal():
                yield from self._output.relabeled(read_lines(work.uri), work.partitions)
            case Unread():
                file = file_of(work.uri)
                self._output.add(DamageRow(storage.name(file), 0, work.problem, file))
            case Joined():
                self._join(work.segments)
            case Originals():
                yield from self._read_originals(work)
            case Format1Part():
                yield from format1.observations(work, self._spec, self._output, self._totals)
            case _:
                yield from (f"{shuffle.label(n)}\t{shuffle.WAKE}\t-\n" for n in work.partitions)
        yield from self._output.take()

    def add_seeds(self, seeds: Iterable[FetchItem]) -> Iterator[str]:
        for way, alike in groupby(seeds, lambda s: (KIND_OF[s.verdict], s.hops, s.via, s.seed)):
            while some := [seed.url for seed in islice(alike, _SEEDS_AT_ONCE)]:
                self._output.add_links(Route(*way), some)
                yield from self._output.take()

    def finish(self) -> Iterator[str]:
        self._servers.flush()
        yield from self._output.take(is_last=True)
        if self._chain:
            self._chain.stop()
            self._totals.processors = self._chain.checkpoint()
        self._totals.tables = self._rows.finish()
        yield f"{shuffle.TOTALS}\t{shuffle.TOTALS}\t{json.encode(self._totals).decode()}\n"

    def _read(self, split: InputSplit) -> Iterator[str]:
        self._servers.begin_archive()
        in_file = structs.replace(split, uri=file_of(split.uri))
        yield from self._map_records(read_split(split, self._spec, self._totals), in_file)
        self._bytes_before, self._position = self._bytes_before + self._position, 0

    def map_written(self, written: list[Written], uri: str) -> Iterator[str]:
        """As if they were read from the file at `uri`."""
        add_counts(self._totals.records, Counter([kind for w in written for kind in w.types]))
        batch = []
        for each in written:
            if found := captures.of_written(each):
                batch.append(found)
            elif _is_only_indexed(each.record):
                self._add_attempt(_index_row(each.record), uri)
        return self._add_captures(batch, uri)

    def _map_records(self, items: Iterable[Record | Damage], split: InputSplit) -> Iterator[str]:
        for batch in captures.read_captures(self._tally(items, split), Methods()):
            captured = [found for found in batch if isinstance(found, Found)]
            if split.index_only:
                for found in captured:
                    self._index(found, split.uri)
            else:
                if named := [url for url in batch if isinstance(url, str)]:
                    self._output.add_links(Route(RouteKind.MENTION), named)
                yield from self._add_captures(captured, split.uri)
                if captured:
                    self._position = max(0, captured[-1].record.offset - split.start)
            yield from self._output.take()
        yield from self._output.take()

    def _tally(self, items: Iterable[Record | Damage], split: InputSplit) -> Iterator[Record]:
        kinds, short_trailers = Counter[str](), Counter[str]()
        for item in items:
            if isinstance(item, Damage):
                if not split.index_only:
                    self._output.add(DamageRow(item.file, item.offset, item.problem, split.uri))
                continue
            kind = item.header.type or "unknown"
            kinds[kind] += 1
            if item.short_trailer:
                short_trailers[item.file] += 1
            if kind == "continuation":
                if not split.index_only:
                    self._add_segment(item, split.uri, "")
                continue
            if kind != "request" and _is_only_indexed(item):
                self._add_attempt(_index_row(item), split.uri)
            yield item
        if not split.index_only:
            add_counts(self._totals.records, kinds)
            for file, count in short_trailers.items():
                self._output.add(ShortTrailerRow(file, count))

    def _add_captures(self, batch: list[Found], uri: str) -> Iterator[str]:
        """Each step is taken for many captures in a row, which keeps it in the CPU's cache."""
        attempts = []
        for found in batch:
            attempts.append(self._count(found, uri))
            if self._servers.is_full:
                self._servers.flush()
                yield from self._output.take()
        linking: list[tuple[Page, str]] = []
        size = 0
        for found, attempt in zip(captures.decoded(batch), attempts, strict=True):
            if page := found.page:
                found.page = None
                self._read_page(page, found, attempt, uri)
                if page.links and self._chain:
                    page.release()
                    linking.append((page, found.seed))
                    size += page.link_text
            if size > _LINK_TEXT:
                yield from self._add_links(linking)
                linking, size = [], 0
        for attempt in attempts:
            self._add_attempt(attempt, uri)
        yield from self._add_links(linking)

    def _add_links(self, pages: list[tuple[Page, str]]) -> list[str]:
        for page, seed in pages:
            links.add_links(page, seed, self._rules, self._output)
        return self._output.take()

    def _count(self, found: Found, uri: str) -> Attempt:
        capture, record = found.capture, found.record
        attempt = stats.attempt_of(found)
        attempt.origin = urls.origin(capture.url)
        # What was written while a clock ran ahead must not outrank what we go on to find.
        date = capture.date - times.CLOCK_SKEW
        is_postdated = date > self._spec.as_of and date > times.now()
        if is_postdated and capture.visit:
            capture.visit = structs.replace(capture.visit, ended=0, host_ready=0)
        if is_postdated and attempt.outcome != "fetched":
            attempt.date = 0
        self._servers.count(found, attempt, is_postdated)
        if record.header.segment_number:
            self._add_segment(record, uri, found.hops)
        if capture.kind == "revisit" and attempt.refers_to_url != capture.url:
            self._totals.distant_revisits += 1
        return attempt

    def _read_page(self, page: Page, found: Found, attempt: Attempt, uri: str) -> None:
        if found.capture.rendering:  # It is no capture, so processors are not shown it.
            if self._chain:
                self._read_rendering(page, attempt)
        elif found.record.header.segment_number != 1:
            if self._chain:
                page.archive = uri
                self._process(page, self._chain, attempt)
            else:
                html.read_title(page)
            attempt.title, attempt.needs_browser = page.title, page.needs_browser

    def _index(self, found: Found, uri: str) -> None:
        attempt = stats.attempt_of(found)
        if found.page:
            html.read_title(found.page)
            attempt.title, found.page = found.page.title, None
        self._add_attempt(attempt, uri)

    def _add_attempt(self, attempt: Attempt, uri: str) -> None:
        attempt.archive, attempt.generation = uri, self._spec.generation
        attempt.shard = self._output.shard(attempt.origin) if attempt.origin else 0
        self._output.add(attempt, attempt.shard)

    def _process(self, page: Page, processors: chain.Chain, attempt: Attempt | None = None) -> None:
        step = sketches.step_to(page)
        page.wants_texts = bool(step and attempt)
        processors.process(page)
        self._rows.take(page, is_counted=processors is self._chain)
        if step:
            steps = sketches.steps_from(page)
            if attempt and sketches.is_evidence(attempt):
                self._add_sketch(sketches.sketch(page, attempt, step, steps))
            sketches.mark_free_steps(page, steps)
        if page.limits:
            add_counts(self._totals.limits, page.limits)

    def _read_rendering(self, page: Page, attempt: Attempt) -> None:
        self._rows.take(page)
        # An app's pages are all one shell, and would pass for a trap but for what they load.
        if page.needs_browser and (step := sketches.step_to(page)):
            self._add_sketch(sketches.sketch(page, attempt, step, sketches.steps_from(page)))

    def _add_sketch(self, sketch: Sketch) -> None:
        sketch.shard = self._output.shard(urls.origin(sketch.url))
        self._output.add(sketch, sketch.shard)
        self._on_sketch(sketch)

    @cached_property
    def _uncounted_chain(self) -> chain.Chain:
        """For a payload that the processors have counted at another URL. Its state is not kept."""
        processors = links.analysis_chain(self._rules, self._spec.sources)
        processors.start(self._spec.restored)
        return processors

    def _read_originals(self, work: Originals) -> Iterator[str]:
        for page, seed in revisits.read_originals(work, self._output, bool(self._chain)):
            self._process(page, self._uncounted_chain)
            yield from self._add_links([(page, seed)])

    def _add_segment(self, record: Record, uri: str, hop_path: str) -> None:
        header = record.header
        own_id = header.record_id or ""
        row = SegmentRow(
            header.segment_origin_id or own_id,
            header.segment_number or 0,
            uri,
            record.offset,
            own_id,
            urls.normalize(header.target_uri or "") or "",
            header.segment_total_length is not None,
            hop_path,
            self._spec.generation,
        )
        self._output.add(row)

    def _join(self, parts: list[SegmentRow]) -> None:
        """The first segment was counted where it was read; only its links waited."""
        with ExitStack() as streams:
            records = [
                reader.read_at(
                    streams.enter_context(storage.open_read(part.uri)),
                    storage.name(part.uri),
                    part.offset,
                    part.own_id,
                )
                for part in parts
            ]
            page = captures.page_of(parts[0].url, segments.join(records), parts[0].hops, "", None)
            if self._chain:
                page.archive = parts[0].uri
                self._process(page, self._chain)
                links.add_links(page, "", self._rules, self._output)
        rest = sum(record.header.content_length for record in records[1:])
        self._servers.count_continuations(page.url, rest)


def _is_only_indexed(record: Record) -> bool:
    """Whether a replay tool wants a record in its index, though it is no capture of a web URL."""
    header = record.header
    if header.type == "metadata":
        is_fields = media_type_of(header.content_type) == "application/warc-fields"
        return bool(header.target_uri) and not is_fields
    target = header.target_uri
    return header.type in captures.MAIN_TYPES and bool(target and not urls.normalize(target))


def _index_row(record: Record) -> Attempt:
    capture = describe(record.header.target_uri or "", record, None)
    attempt = stats.attempt_of(Found(capture, None, record))
    attempt.digest = record.header.payload_digest
    attempt.length = None if record.cut else record.length
    attempt.media_type = attempt.media_type or media_type_of(record.header.content_type)
    return attempt
