"""Waits are timed by `time.monotonic`, so a wall clock that jumps neither stretches nor cuts one.

Only what outlives a task, in a fetch list or a WARC, is in seconds since 1970.
"""

import time

from warcloop import times


def from_wall(moment: float) -> float:
    return moment - time.time() + time.monotonic()


def to_wall(moment: float) -> float:
    return times.to_microsecond(moment - time.monotonic() + time.time())
