"""An index given as an ARCHIVE: CDX, CDXJ, JSON lines, CSV or Parquet, with records' places."""

import csv
import gzip
import io
import re
import shutil
import tempfile
import zlib
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import msgspec

from warcloop import storage
from warcloop.errors import UsageError
from warcloop.storage import Entry
from warcloop.warc import pathlist, ranges

MAX_RECORDS = 10_000_000

# Common Crawl's columnar index; CDXJ; the table `captures`.
_COLUMNS = (
    ("warc_filename", "warc_record_offset", "warc_record_length"),
    ("filename", "offset", "length"),
    ("warc", "offset", "length"),
)
_CDX_FIELDS = {"g": "filename", "V": "offset", "S": "length"}
_JSON_START = re.compile(r'(?:^| )(?=\{ *["}])')  # A CDXJ line has a key and a time before it.
# pandas writes 1.0 where a column had nulls, and R writes 1e+05.
_NUMBER = re.compile(r" *([0-9]{1,18}(?:\.0*)?|[0-9](?:\.[0-9]{1,17})?[eE]\+?(?:0?[0-9]|1[0-7])) *")
_LONGEST_LINE = 1 << 20
_BESIDE = ("warcs", "../archive")  # Where a crawl's folder, and pywb, keep an index's files.


def read_index(stream: BinaryIO, uri: str, base: str | None) -> list[Entry] | None:
    """An entry for each file that it names. None if it is no index."""
    places: dict[str, array[int]] = defaultdict(lambda: array("q"))
    try:
        if (rows := _rows(stream, uri)) is None:
            return None
        for number, (name, *cells) in enumerate(rows, 1):
            place = [count for cell in cells if (count := _count(str(cell))) is not None]
            is_name = name and isinstance(name, str) and "\0" not in name
            if not (is_name and len(place) == len(cells) == 2 and place[1]):
                problem = f"lacks a file name, offset or length: it has {[name, *cells]!r:.200}"
                raise UsageError(f"{uri}: record {number:,} {problem}")
            if number > MAX_RECORDS:
                raise UsageError(f"{uri}: an index may name {MAX_RECORDS:,} records; split it")
            places[name].extend(place)
    except (EOFError, gzip.BadGzipFile, zlib.error, csv.Error, msgspec.DecodeError) as error:
        raise UsageError(f"{uri} is cut or corrupt: {error}") from error
    finally:
        stream.seek(0)
    if not places:
        return []
    files = _locate(list(places), uri, base)
    pairs = (zip(found[::2], found[1::2], strict=True) for found in places.values())
    return list(map(ranges.entry, files, pairs))


def _count(cell: str) -> int | None:
    found = _NUMBER.fullmatch(cell)
    return int(number) if found and not (number := Decimal(found[1])) % 1 else None


def _locate(names: list[str], uri: str, base: str | None) -> list[str]:
    if base is None and storage.is_local(uri):
        beside = (storage.join(storage.parent(storage.absolute(uri)), name) for name in _BESIDE)
        base = next((b for b in beside if storage.exists(f"{b}/{names[0]}")), None)
    hint = "; --index-base gives their folder, such as https://data.commoncrawl.org/"
    return pathlist.locate(names, uri, base, hint)


def _rows(stream: BinaryIO, uri: str) -> Iterable[Sequence[Any]] | None:
    magic = stream.read(4)
    stream.seek(0)
    if magic == b"PAR1":
        return _parquet_rows(stream, uri)
    source: io.BufferedIOBase | BinaryIO = stream
    if magic.startswith(b"\x1f\x8b"):
        source = gzip.GzipFile(fileobj=stream)
    raw = iter(lambda: source.readline(_LONGEST_LINE), b"")
    lines = (line.decode("utf-8-sig", "replace") for line in raw if line.strip())
    first = next(lines, "")
    if _JSON_START.search(first) and (first[0] == "!" or 'offset"' in first):
        return (_json_row(line) for line in chain([first], lines) if line[0] != "!")
    # Files that were joined with `cat` repeat their heading.
    body = (line for line in lines if line != first)
    if (fields := first.split())[:1] == ["CDX"]:
        heading = [_CDX_FIELDS.get(letter, letter) for letter in fields[1:]]
        return _chosen(heading, map(str.split, body), uri)
    delimiter = max(",\t;", key=first.count)
    heading = [cell.strip().strip('"').lower() for cell in first.split(delimiter)]
    cells_of = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    rows = filter(any, cells_of(body))
    if len(heading) == 3 and all(map(_NUMBER.fullmatch, heading[1:])):
        return chain(cells_of([first]), rows)
    if len(heading) > 1 and any(offset in heading for _, offset, _ in _COLUMNS):
        return _chosen(heading, rows, uri)
    return None


def _chosen(heading: list[str], rows: Iterable[list[str]], uri: str) -> Iterator[Sequence[Any]]:
    wanted = [heading.index(name) for name in _required(heading, uri)]
    return ([row[n] if n < len(row) else None for n in wanted] for row in rows)


def _required(names: Collection[str], uri: str) -> Sequence[str]:
    if (columns := _columns_among(names)) is None:
        known = " or ".join(f"({', '.join(columns)})" for columns in _COLUMNS)
        raise UsageError(f"{uri} is no index: it needs the columns {known}")
    return columns


def _columns_among(names: Collection[str]) -> Sequence[str] | None:
    return next((columns for columns in _COLUMNS if all(name in names for name in columns)), None)


def _json_row(line: str) -> Sequence[Any]:
    start = _JSON_START.search(line)
    row = msgspec.json.decode(line[start.end() :]) if start else {}
    return [row.get(name) for name in _columns_among(row) or _COLUMNS[0]]


def _parquet_rows(stream: BinaryIO, uri: str) -> Iterator[Sequence[Any]]:
    import duckdb

    # Nothing in a file may make the engine download an extension.
    config: dict[str, Any] = {"threads": 1, "autoinstall_known_extensions": False}
    with tempfile.NamedTemporaryFile() as copy, duckdb.connect(config=config) as engine:
        shutil.copyfileobj(stream, copy)
        copy.flush()
        try:
            table = "read_parquet($1, hive_partitioning = false)"
            described = engine.execute(f"describe from {table}", [copy.name]).fetchall()
            columns = _required([name.lower() for name, *_ in described], uri)
            listed = ", ".join(f'"{name}"' for name in columns)
            rows = engine.execute(f"select {listed} from {table}", [copy.name])
            while batch := rows.fetchmany(4096):
                yield from batch
        except duckdb.Error as error:
            raise UsageError(f"{uri} is a cut or corrupt Parquet file") from error
