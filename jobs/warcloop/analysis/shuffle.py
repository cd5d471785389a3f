"""The lines between mappers and reducers: `PARTITION <tab> KEY <tab> VALUE`.

A key is a host, or a host, a space and a URL. Sorted as bytes, a host's own facts (robots.txt
among them) come first and its URLs follow in order, which is also the order of the stored tables.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from zlib import crc32

from warcloop import urls

TOTALS = "total"  # In place of a partition, and as long as one.
TOUCH = "#\t-\n"  # In place of a key and its value. No host can hold a `#`.


def host_of(line: str) -> str:
    """Of a line that begins with its key."""
    return line.partition("\t")[0].partition(" ")[0]


def domain_hash(host: str) -> int:
    """Partitions and fetch tasks are cut by this, so a registered domain is never divided."""
    # CRC is linear, so names that differ in a digit would fall unevenly without the mixing.
    return crc32(urls.registered_domain(host).encode()) * 0x9E3779B1 >> 16 & 0xFFFFFFFF


def share(lines: Iterable[str], number: int, partitions: int) -> Iterator[str]:
    """Those of a table's sorted lines that belong to one partition."""
    prefix, is_ours = "\n", False
    for line in lines:
        if not line.startswith(prefix):
            host = host_of(line)
            prefix, is_ours = host + " ", domain_hash(host) % partitions == number
        if is_ours:
            yield line


def partition(host: str, partitions: int) -> str:
    return label(domain_hash(host) % partitions)


@cache
def label(number: int) -> str:
    """In base 31, which is how Hadoop hashes text, so that no two partitions share a reducer."""
    return "".join(chr(ord("0") + number // 31**place % 31) for place in (4, 3, 2, 1, 0))


def number_of(label: str) -> int:
    return sum((ord(digit) - ord("0")) * 31**place for place, digit in enumerate(label[::-1]))
