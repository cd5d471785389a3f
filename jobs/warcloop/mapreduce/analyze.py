"""The analyze job. Alone: `python -m warcloop.mapreduce.analyze -r inline ARCHIVE...`"""

import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from operator import itemgetter
from typing import Any

from mrjob.step import MRStep
from msgspec import json

from warcloop import seedfile, times
from warcloop.analysis import local, plan, shuffle
from warcloop.analysis.context import rules_of
from warcloop.analysis.links import describe_processors
from warcloop.analysis.mapper import Mapper
from warcloop.analysis.reducer import Reducer
from warcloop.analysis.summary import summary
from warcloop.analysis.work import AnalysisSpec, InputSplit, Totals, Wake, Work
from warcloop.crawldb import views
from warcloop.crawldb.store import CrawlDb
from warcloop.errors import UsageError
from warcloop.fetchlist import FetchItem
from warcloop.mapreduce import alone
from warcloop.mapreduce.job import LineJob, result_line
from warcloop.processing import plugins
from warcloop.settings import load
from warcloop.warc.inputs import find_archives

_PARTITION = itemgetter(slice(len(shuffle.TOTALS)))
_PARTITIONS_ALONE = 8


class AnalyzeJob(LineJob):
    def configure_args(self) -> None:
        super().configure_args()
        self.add_file_arg("--seeds", help="a seed file, which sets the scope")
        self.add_passthru_arg("--as-of", help="the analysis time, in ISO 8601")

    def steps(self) -> list[Any]:
        return [MRStep(mapper=self.map_lines, reducer=self.reduce_lines)]

    def map_lines(self, lines: Iterable[str]) -> Iterator[str]:
        spec = self._spec()
        mapper, name = Mapper(spec), secrets.token_hex(4)
        with (
            self.watching(spec.folder, spec.lease),
            self.posting(spec.board, name, mapper.progress),
        ):
            yield from mapper.add_seeds(spec.seeds)
            for line in filter(None, map(str.strip, lines)):
                work = json.decode(line, type=Work) if line[0] == "{" else InputSplit(line)
                yield from mapper.map(work)
            yield from mapper.finish()

    def reduce_lines(self, lines: Iterable[str]) -> Iterator[str]:
        spec = self._spec()
        with self.watching(spec.folder, spec.lease):
            for key, group in groupby(lines, _PARTITION):
                if key == shuffle.TOTALS:
                    yield _totals(group, spec)
                elif spec.folder:
                    results = Reducer(spec, shuffle.number_of(key), spec.folder).reduce(group)
                    yield from (result_line("result", result) for result in results)
                else:
                    yield from _printed_tables(spec, shuffle.number_of(key), group)

    def run_job(self) -> None:
        names = self.options.args
        if names in ([], ["-"]):
            names = [name for line in self.stdin if (name := os.fsdecode(line.strip()))]
        archives = find_archives(names)
        tasks = plan.tasks_of(archives, os.cpu_count() or 1, None, {uri for uri, _ in archives})
        alone.run(self, self._spec(), tasks or [[Wake([])]], _PARTITIONS_ALONE)

    def _spec(self) -> AnalysisSpec:
        options = self.options
        if options.spec:
            return self.read_spec(AnalysisSpec)
        settings = alone.read_settings(options.config)
        prefixes: list[tuple[str, bool]] = []
        found = seedfile.read_urls(options.seeds, prefixes.append) if options.seeds else ()
        seeds = list(map(FetchItem, found))
        as_of = times.from_iso(options.as_of) if options.as_of else times.now()
        if as_of is None:
            raise UsageError(f"--as-of: {options.as_of!r} is not a time in ISO 8601")
        return AnalysisSpec(
            settings={"scope": "host" if seeds or prefixes else "any"} | load.to_plain(settings),
            sources=plugins.collect_sources(settings),
            as_of=as_of,
            partitions=_PARTITIONS_ALONE,
            divided=True,
            seeds=seeds,
            prefixes=prefixes,
        )


def _totals(lines: Iterable[str], spec: AnalysisSpec) -> str:
    if spec.folder:
        return result_line("result", local.add_totals(lines))
    with _reduced(spec, 0, lines) as (db, totals):
        described = describe_processors(load.build(spec.settings), spec.sources, totals, {})
        return result_line("summary", summary(db, totals) | described)


def _printed_tables(spec: AnalysisSpec, number: int, lines: Iterable[str]) -> Iterator[str]:
    with _reduced(spec, number, lines) as (db, _):
        for row in views.server_rows(db, rules_of(spec)):
            yield result_line("servers", row)
        for row in views.as_dicts(db.engine, views.url_table(db.table("urls"), ordered=True)):
            yield result_line("urls", row)
        for row in views.as_dicts(db.engine, views.seed_table(db, None)):
            yield result_line("seeds", row)


@contextmanager
def _reduced(
    spec: AnalysisSpec, number: int, lines: Iterable[str]
) -> Iterator[tuple[CrawlDb, Totals]]:
    with tempfile.TemporaryDirectory(prefix="warcloop-") as folder:
        part, totals = local.reduce_into(folder, spec, number, lines)
        with closing(CrawlDb(folder, [part])) as db:
            yield db, totals


if __name__ == "__main__":
    AnalyzeJob.main()
