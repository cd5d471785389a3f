"""The one place that reads and writes the tables' Parquet files.

A partition's table is a base and its deltas. A pass writes one more delta, which takes in the
files before it that are not much larger. So a table has few files, and a row is rewritten only a
logarithmic number of times.
"""

import os
import secrets
import shutil
import weakref
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import BinaryIO
from zlib import crc32

from warcloop import storage, urls
from warcloop.crawldb.engine import Engine, no_rows, quote, select_list
from warcloop.crawldb.schema import TABLES, Part, TableFile
from warcloop.rules.hosting import HOSTING_DOMAINS

DOMAIN_SHARDS = 2**32 + 15  # A prime, so that its multiples fall evenly on any partitions.
SMALL = 5_000  # Rows. A file this small costs less to rewrite than to keep apart.
GROWTH = 2
MOST_PINNED = 400  # More would use up a process's descriptors.
MOST_COPIED = 2 << 30  # Bytes of remote files. A copy spares each query its own requests.
_CHUNK = 1 << 20
PARQUET = "format parquet, compression zstd, compression_level 1, write_bloom_filter false"
_ROW_GROUP = 20_480  # Rows. A reader skips whole groups, and a writer keeps one in the CPU's cache.


def shard_of(host: str, divided: bool = False) -> int:
    """Partitions and fetch tasks are cut by this, so all hosts of a registered domain share it.

    Where nothing is fetched, those of a hosting domain are `divided`, or one reducer would have
    them all. Their shards still leave the domain's as the remainder by DOMAIN_SHARDS.
    """
    domain = urls.registered_domain(host)
    step = _mixed(host) & 0xFFFF if divided and domain in HOSTING_DOMAINS else 0
    return _mixed(domain) + step * DOMAIN_SHARDS


def _mixed(name: str) -> int:
    # CRC is linear, so names that differ in a digit would fall unevenly without the mixing.
    return crc32(name.encode()) * 0x9E3779B1 >> 16 & 0xFFFFFFFF


def origin_sql(url: str) -> str:
    """`urls.origin` of a column of URLs."""
    return f"left({url}, strpos(substr({url}, 9), '/') + 7)"


def host_sql(url: str) -> str:
    """`urls.host` of a column of URLs or origins."""
    return rf"regexp_extract({url}, '//(\[[^/]*\]|[^/:]*)', 1)"


class CrawlDb:
    """Reads some partitions of one set of tables."""

    def __init__(self, folder: str, parts: Sequence[Part], scratch: str | None = None) -> None:
        self.folder, self.parts, self._scratch = folder, parts, scratch
        self._paths: dict[str, str] = {}  # What the engine reads, by file name.
        self._copied = 0
        self.inputs: list[object] = []  # Open files and temporary folders that those paths need.

    @cached_property
    def engine(self) -> Engine:
        return Engine(self._scratch, self.inputs)

    def close(self) -> None:
        if "engine" in vars(self):
            self.engine.close()

    def pin(self) -> None:
        """A running crawl prunes old files, but a file that is open outlives its name."""
        names = [name for part in self.parts for name in part.files()]
        if storage.is_local(self.folder) and len(names) <= MOST_PINNED:
            for name in names:
                stream = storage.open_read(storage.join(self.folder, name))
                self.inputs.append(_Pinned(stream))
                self._paths[name] = f"/dev/fd/{stream.fileno()}"

    def shard(self, host: str) -> int:
        return shard_of(host, self.parts[0].divided)

    def rows(self, table: str) -> int:
        """At least as many as the table has: replaced rows count too."""
        return sum(file.rows for part in self.parts for file in part.tables.get(table, ()))

    def table(self, table: str, host: str | None = None) -> str:
        """As a relation. With a host, only the partition that holds it."""
        parts = self.parts
        if host is not None and len(parts) > 1:
            parts = [parts[self.shard(host) % len(parts)]]
        stacks = [part.tables.get(table, []) for part in parts]
        # Partitions share no key, so their first files can be read as one, and so on.
        levels = [
            self.scan(files[level] for files in stacks if level < len(files))
            for level in range(max(map(len, stacks), default=0))
        ]
        return _newest(table, levels)

    def scan(self, files: Iterable[TableFile], by_name: bool = False) -> str:
        paths = ", ".join(quote(self._path(file.name)) for file in files)
        return f"read_parquet([{paths}], hive_partitioning = false, union_by_name = {by_name})"

    def _path(self, name: str) -> str:
        if name not in self._paths:
            # A link, since the engine would take `*` or `[` in a folder's name for a pattern.
            uri, path = storage.join(self.folder, name), self.engine.new_path()
            if storage.is_local(uri):
                storage.size(uri)  # Raises if it is gone.
                os.symlink(storage.absolute(uri), path)
            else:
                path = self._copy(uri, path) or self._streamed(uri)
            self._paths[name] = path
        return self._paths[name]

    def _copy(self, uri: str, path: str) -> str | None:
        """None for a remote file that would take the copies past their bound."""
        if self._copied > MOST_COPIED:
            return None
        with storage.open_read(uri) as source:
            self._copied += source.seek(0, os.SEEK_END)
            if self._copied > MOST_COPIED:
                return None
            source.seek(0)
            with open(path, "wb") as target:
                shutil.copyfileobj(source, target, _CHUNK)
        return path

    def _streamed(self, uri: str) -> str:
        from warcloop.crawldb import streamed  # It brings fsspec.

        return streamed.path_of(self.engine, uri)


class PartWriter(CrawlDb):
    """Changes one partition. Its new files reach the folder only with `publish`."""

    def __init__(self, folder: str, part: Part, prefix: str, scratch: str | None = None) -> None:
        tables = {name: list(files) for name, files in part.tables.items()}
        self.part = Part(part.number, tables, divided=part.divided)
        super().__init__(folder, [self.part], scratch)
        self._prefix = prefix
        self._new: set[str] = set()

    def add(self, table: str, select: str, rows: int) -> None:
        """Add about so many rows, or replace those with the same keys."""
        files, levels = self.part.tables.get(table, []), ["added"]
        while files and files[-1].rows <= max(SMALL, GROWTH * rows):
            rows += files[-1].rows
            levels.insert(0, self.scan([files.pop()]))
        self._write(table, f"(with added as ({select}) from {_newest(table, levels)})")

    def add_unknown(self, table: str, select: str) -> str | None:
        """As `add`, for a costly query of any size. Gives its rows as a relation."""
        delta = self._write(table, f"({select})")
        if delta is None:
            return None
        relation, files = self.scan([delta]), self.part.tables[table]
        if len(files) > 1 and files[-2].rows <= max(SMALL, GROWTH * delta.rows):
            # A crawl's first round replaces the rows of its seeds, and so needs no second writing.
            if len(files) == 2 and self._replaces(table, relation, files[0]):
                del files[0]
            else:
                files.pop()
                self.add(table, f"from {relation}", delta.rows)
        return relation

    def _replaces(self, table: str, relation: str, old: TableFile) -> bool:
        if not ((key := TABLES[table].key) and old.rows <= SMALL < self.rows(table)):
            return False
        kept = f"from {self.scan([old])} anti join {relation} using ({key})"
        return not self.engine.run(f"select 1 {kept} limit 1")

    def replace(self, table: str, select: str) -> None:
        self.part.tables.pop(table, None)
        self._write(table, f"({select})")

    def keep_share(self, number: int, partitions: int) -> None:
        """Partitions multiply as a crawl grows. Each new one takes its share of one old one."""
        self.part.number = number
        for table in list(self.part.tables):
            self.replace(table, f"from {self.table(table)} where shard % {partitions} = {number}")

    def publish(self) -> None:
        for name in self._new.intersection(self.part.files()):
            uri = storage.join(self.folder, name)
            with open(self._paths[name], "rb") as source, storage.open_write(uri) as target:
                shutil.copyfileobj(source, target, _CHUNK)
        self.part.tables = {table: files for table, files in self.part.tables.items() if files}

    def _write(self, table: str, relation: str) -> TableFile | None:
        name = f"{self._prefix}{table}-{self.part.number:05d}-{secrets.token_hex(4)}.parquet"
        path = self.engine.new_path()
        select = f"select {select_list(TABLES[table].row)} from {relation}"
        ((rows,),) = self.engine.run(
            f"copy ({select}) to {quote(path)} ({PARQUET}, row_group_size {_ROW_GROUP})"
        )
        if not rows:
            return None
        self._paths[name] = path
        self._new.add(name)
        self.part.tables.setdefault(table, []).append(file := TableFile(name, rows))
        return file


def _newest(table: str, levels: list[str]) -> str:
    """The rows of relations that come oldest first, less those that a newer one replaces."""
    row, key = TABLES[table]
    selects = []
    for number, level in enumerate(levels, 1):
        newer = " union all ".join(f"select {key} from {later}" for later in levels[number:])
        hidden = f" anti join ({newer}) using ({key})" if key and newer else ""
        selects.append(f"select * from {level}{hidden}")
    return f"({' union all by name '.join(selects)})" if selects else no_rows(row)


class _Pinned:
    def __init__(self, stream: BinaryIO) -> None:
        weakref.finalize(self, stream.close)
