"""The map side of an analysis, run by a fetch task on the records that it has just written.

The journal is the mapper's output, so the next analysis need not parse the pages again. It is
never committed: after a kill the WARCs are read like any others.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import groupby
from operator import attrgetter

from warcloop import storage
from warcloop.analysis.mapper import Mapper
from warcloop.storage.lines import line_writer
from warcloop.warc.written import Written


@contextmanager
def journaling(mapper: Mapper, uri: str, warcs: str) -> Iterator[Callable[[list[Written]], None]]:
    """Gives the function to call with whole visits. Their files will be in the folder `warcs`."""
    locate = cache(partial(storage.join, warcs))
    with line_writer(uri) as journal:

        def read(written: list[Written]) -> None:
            for name, alike in groupby(written, attrgetter("record.file")):
                journal.write("".join(mapper.map_written(list(alike), locate(name))))

        yield read
        journal.writelines(mapper.finish())
