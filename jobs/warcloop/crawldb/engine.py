"""DuckDB, which does the set work: grouping, joining, sorting and counting."""

import glob
import os
import secrets
import shutil
import tempfile
import types
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from enum import IntEnum
from functools import cache, cached_property
from itertools import count
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import duckdb
from msgspec import Raw, Struct, json, structs

from warcloop.errors import WarcloopError

Row = TypeVar("Row", bound=Struct)

MEMORY = "256MB"  # Past this the engine spills to its temporary folder.
_BATCH, _WIDE_BATCH = 512, 16
_MOST_THREADS = 2  # More would not fit in that memory.
_SPOOL_BYTES = 1 << 19
_CONFIG: dict[str, Any] = {
    # Tasks are the parallelism, and a pool of threads would not survive a fork.
    "threads": 1,
    "async_threads": 0,
    "memory_limit": MEMORY,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_file_cache": False,
    # A join with so few keys skips the row groups that hold none of them.
    "dynamic_or_filter_threshold": 4096,
    "python_enable_replacements": False,
}
_SCALARS: dict[object, str] = {str: "text", int: "bigint", float: "double", bool: "boolean"}
_encoder = json.Encoder()
_spare: list[duckdb.DuckDBPyConnection] = []  # It has no threads, so a fork can use its copy.


def quote(value: str | float | None) -> str:
    """A value as SQL."""
    if isinstance(value, str):
        return "'" + value.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"
    return "null" if value is None else str(value)


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def sql_type(annotation: Any) -> str:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin in (Union, types.UnionType):
        return sql_type(inner[0])  # Every column may be null.
    if origin is Literal:
        return sql_type(type(inner[0]))
    if origin is list and inner == (str,):
        return "text[]"
    if origin or annotation is Raw or issubclass(annotation, Struct):
        return "json"  # Only Python looks inside these.
    return "tinyint" if issubclass(annotation, IntEnum) else _SCALARS.get(annotation, "text")


@cache
def columns(row: type[Struct]) -> dict[str, str]:
    return {field.name: sql_type(field.type) for field in structs.fields(row)}


def no_rows(row: type[Struct]) -> str:
    nulls = ", ".join(f'null::{kind} as "{name}"' for name, kind in columns(row).items())
    return f"(select {nulls} limit 0)"


@cache
def select_list(row: type[Struct]) -> str:
    """Each column with its type, and with its field's default in place of null."""
    selected = []
    for field, kind in zip(structs.fields(row), columns(row).values(), strict=True):
        value = f'"{field.name}"'
        if isinstance(field.default, str | int | float):
            value = f"coalesce({value}, {quote(field.default)})"
        selected.append(f'{value}::{kind} as "{field.name}"')
    return ", ".join(selected)


def json_lines(path: str, kinds: Mapping[str, str]) -> str:
    """A file of rows, one JSON object to a line, as a relation."""
    listed = ", ".join(f"{quote_name(name)}: {quote(kind)}" for name, kind in kinds.items())
    return (
        f"read_json({quote(glob.escape(path))}, format = 'newline_delimited', "
        f"columns = {{{listed}}}, hive_partitioning = false)"
    )


class RowSpool:
    """Rows from Python on their way to the engine."""

    def __init__(self, engine: "Engine", row: type[Struct]) -> None:
        self._engine, self._row = engine, row
        self._lines: list[bytes] = []
        self._size = self.rows = 0

    @cached_property
    def _path(self) -> str:
        return self._engine.new_path()

    def add(self, row: Struct) -> None:
        self.add_line(_encoder.encode(row) + b"\n")

    def add_line(self, line: bytes) -> None:
        self._lines.append(line)
        self._size += len(line)
        self.rows += 1
        if self._size > _SPOOL_BYTES:
            self._flush()

    def relation(self) -> str:
        if not self.rows:
            return no_rows(self._row)
        self._flush()
        return (
            f"(select {select_list(self._row)} from {json_lines(self._path, columns(self._row))})"
        )

    def objects(self) -> str:
        """The rows as they were written, in the one column `json`."""
        if not self.rows:
            return "(select null::json as json limit 0)"
        self._flush()
        return f"read_ndjson_objects({quote(glob.escape(self._path))}, hive_partitioning = false)"

    def _flush(self) -> None:
        with self._engine.translated(), open(self._path, "ab") as stream:
            stream.write(b"".join(self._lines))
        self._lines, self._size = [], 0


class Engine:
    """One database in memory, with a temporary folder that goes when the engine does."""

    def __init__(self, scratch: str | None = None, inputs: object = None) -> None:
        self._inputs = inputs  # What must live for as long as a query may run.
        # Made when first needed, so that a reader which is killed seldom leaves it behind.
        name = f"warcloop-{secrets.token_hex(8)}"
        self.folder = os.path.join(scratch or tempfile.gettempdir(), name)
        self._names = count()
        self.row_groups = ""  # More options for writing Parquet.
        self.batch = _BATCH  # Rows that Python holds at once.
        self.connection = _connect(self.folder)
        self._tables: set[str] = set()
        self.close = weakref.finalize(self, _close, self.connection, self.folder, os.getpid())

    def recycle(self) -> None:
        """Closes it, and leaves its database to the next engine: a new one takes 30 ms to make.

        Only for an engine whose settings are as they began, and that has no tables but `create`'s.
        """
        if self.close.alive and not _spare and not self.connection.list_filesystems():
            self.run("".join(f"drop table {name};" for name in self._tables) + "select 1")
            self.close.detach()
            _spare.append(self.connection)
            del self.connection
            shutil.rmtree(self.folder, ignore_errors=True)
        self.close()

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def new_path(self) -> str:
        with self.translated():
            os.makedirs(self.folder, 0o700, exist_ok=True)
        return os.path.join(self.folder, str(next(self._names)))

    def run(self, sql: str) -> list[Any]:
        """All the rows, of a statement that gives few."""
        with self.translated():
            return self.connection.execute(sql).fetchall()

    def create(self, name: str, select: str) -> int:
        """Make or replace a working table, and count its rows."""
        ((rows,),) = self.run(f"create or replace table {name} as {select}")
        self._tables.add(name)
        return int(rows)

    def describe(self, select: str) -> dict[str, str]:
        """The type of each column."""
        return {name: kind for name, kind, *_ in self.run(f"describe from ({select})")}

    def stream(self, sql: str) -> Iterator[Any]:
        """Rows as tuples. Other statements may run meanwhile."""
        with self.translated(), self.connection.cursor() as cursor:
            cursor.execute(sql)
            while batch := cursor.fetchmany(self.batch):
                yield from batch

    def structs(self, row: type[Row], select: str) -> Iterator[Row]:
        decode = json.Decoder(row).decode
        return (decode(text) for (text,) in self.stream(f"select to_json(r) from ({select}) r"))

    def load(self, row: type[Row], rows: Iterable[Row]) -> str:
        """Rows from Python as a relation."""
        spool = RowSpool(self, row)
        for each in rows:
            spool.add(each)
        return spool.relation()

    @contextmanager
    def joining_as_written(self) -> Iterator[None]:
        """The left side of each join is streamed, and keeps its order.

        The engine guesses the size of spooled and unnested rows far too low.
        """
        self.run("set disabled_optimizers = 'join_order, build_side_probe_side'")
        yield
        self.run("reset disabled_optimizers")

    def allow_wide_rows(self) -> None:
        """A Parquet row group must fit in memory. In one thread, rows still keep their order."""
        self.run("set threads = 1; set preserve_insertion_order = false")
        self.row_groups = ", row_group_size_bytes '16MB'"
        self.batch = _WIDE_BATCH

    def use_all_cores(self) -> None:
        """For a process that will not fork."""
        threads = min(os.cpu_count() or 1, _MOST_THREADS)
        self.run(f"set threads = {threads}")

    @contextmanager
    def translated(self) -> Iterator[None]:
        """Says in our words that the temporary folder is full."""
        try:
            yield
        except OSError as error:
            if error.filename and not str(error.filename).startswith(self.folder):
                raise
            raise WarcloopError(f"cannot write in {self.folder}: {error.strerror}") from error
        except duckdb.OutOfMemoryException as error:
            raise WarcloopError(f"the tables' engine ran out of room: {_brief(error)}") from error
        except duckdb.IOException as error:
            raise WarcloopError(
                f"the tables' engine failed in {self.folder}: {_brief(error)}"
            ) from error
        except duckdb.Error as error:
            raise WarcloopError(_brief(error)) from error
        except RuntimeError as error:
            # DuckDB drops what a signal handler raised, and gives this text as the only sign.
            if error.args == ("Query interrupted",):
                raise KeyboardInterrupt from None
            raise


def _connect(folder: str) -> duckdb.DuckDBPyConnection:
    with suppress(IndexError):
        connection = _spare.pop()
        with suppress(duckdb.Error):  # One that has spilled cannot change its folder.
            return connection.execute(f"set temp_directory = {quote(folder)}")
        connection.close()
    connection = duckdb.connect(config=_CONFIG | {"temp_directory": folder})
    # In a notebook or under `python -c`, it would draw one on standard output.
    return connection.execute("set enable_progress_bar = false")


def _brief(error: Exception) -> str:
    return str(error).partition("\n")[0]


def _close(connection: duckdb.DuckDBPyConnection, folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A fork inherits the engine, and must leave it alone.
        connection.close()
        shutil.rmtree(folder, ignore_errors=True)
