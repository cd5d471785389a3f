"""Cutting archives into batches and map tasks, by their sizes alone: no file is opened."""

from collections.abc import Container, Iterable, Sequence
from itertools import groupby, pairwise

from warcloop.analysis.work import InputSplit, SplitBounds, Work
from warcloop.storage import Entry
from warcloop.warc.ranges import is_whole

OPENING_COST = 20_000  # Opening a file weighs as much as reading this many bytes.
SMALLEST_TASK = 1 << 20
LARGEST_TASK = 1 << 30
PARTITION_SIZE = 2 << 30  # Of a batch's archives, for each reducer,
LARGEST_PARTITION = 16 << 30  # and of all the archives.
_SECOND_WAVE = 64 << 20  # A slot's share, below which a reducer's start costs more than skew.
BATCH_PER_SLOT = 16 << 30
MOST_BATCHES = 32  # Each one reads the tables of those before it.


def weight(archives: Iterable[Entry]) -> int:
    return sum(archive.size + OPENING_COST for archive in archives)


def batch_weight(total: int, slots: int) -> int:
    """The most that one job reads, of archives that weigh `total`."""
    return min(total, max(slots * BATCH_PER_SLOT, -(-total // MOST_BATCHES)))


def first_batch(archives: Sequence[Entry], most: int) -> Sequence[Entry]:
    for count, archive in enumerate(archives, 1):
        if (most := most - weight([archive])) <= 0:
            return archives[:count]
    return archives


def count_tasks(total: int, slots: int) -> int:
    """Two for each slot, since bytes are only a guess at the time that a task takes."""
    wanted = min(2 * slots if slots > 1 else 1, total // SMALLEST_TASK)
    return max(1, wanted, total // LARGEST_TASK)


def count_partitions(total: int, slots: int, current: int, asked: int | None) -> int:
    """Always a multiple of the current number, so that a new partition has one parent."""
    waves = 2 if slots > 1 and total > slots * _SECOND_WAVE else 1
    by_data = min(waves * slots, round(total / (2 * SMALLEST_TASK)))
    by_batch = batch_weight(total, slots) // PARTITION_SIZE
    wanted = asked or max(1, by_data, by_batch, total // LARGEST_PARTITION)
    return current * -(-wanted // current) if current else wanted


def map_tasks(
    archives: Sequence[Entry], count: int, whole: Container[str] = ()
) -> list[list[Work]]:
    """Of even size: small files are packed, and large ones are cut, but for those in `whole`."""
    share = -(-weight(archives) // count)
    slack = share // 8  # Not worth a cut.
    # Tasks this large come in many waves, which even themselves out.
    uncut = 2 * share if share >= LARGEST_TASK else share // 2
    tasks: list[list[Work]] = [[]]
    room = share
    for uri, size in archives:
        start = 0
        if size > room + slack and size > uncut and uri not in whole and is_whole(uri):
            while size - start > room + slack:
                tasks[-1].append(InputSplit(uri, start, start + room))
                tasks.append([])
                start, room = start + room, share
        tasks[-1].append(InputSplit(uri, start))
        room -= size - start + OPENING_COST
        if room <= slack // 2 and len(tasks) < count:
            tasks.append([])
            room = share
        elif room <= 0:
            room = share
    return [task for task in tasks if task]


def tasks_of(
    archives: Sequence[Entry], slots: int, asked: int | None, whole: Container[str] = ()
) -> list[list[Work]]:
    return map_tasks(archives, asked or count_tasks(weight(archives), slots), whole)


def with_extras(tasks: list[list[Work]], extras: Sequence[Work], slots: int) -> list[list[Work]]:
    """Seed files and journals join the tasks that there are, or get one for each slot."""
    tasks = tasks + [[] for _ in range(min(len(extras), slots) - len(tasks))]
    return [[*task, *extras[n :: len(tasks)]] for n, task in enumerate(tasks)]


def torn(split_bounds: Iterable[SplitBounds]) -> set[str]:
    """The files whose splits did not meet, as when a payload holds a WARC of its own."""
    return {
        uri
        for uri, group in groupby(sorted(split_bounds), key=lambda bounds: bounds.uri)
        if any(a.stopped != b.began for a, b in pairwise(group))
    }
