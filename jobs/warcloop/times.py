"""Times are seconds since 1970, kept to the microsecond so that they survive being written."""

import time
from datetime import UTC, datetime
from functools import lru_cache

CLOCK_SKEW = 5.0  # Seconds by which the clocks of a cluster's machines may differ.
_LAST_SECOND = 253402300799.0  # Of the year 9999. A later float may round up to 10000.


def now() -> float:
    return to_microsecond(time.time())


def to_microsecond(moment: float) -> float:
    return round(moment * 1e6) / 1e6  # round(moment, 6) goes by way of its digits, and is slow.


def to_iso(moment: float) -> str:
    """The WARC/1.1 form, with a fraction only where there is one."""
    second, fraction = divmod(round(moment * 1e6), 1_000_000)
    return f"{_second(second)}.{fraction:06d}Z" if fraction else f"{_second(second)}Z"


@lru_cache(maxsize=16)
def _second(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).isoformat()[:-6]


def from_iso(text: str) -> float | None:
    """Read an ISO 8601 time, as UTC if it names no zone. None for an impossible one."""
    try:
        moment = datetime.fromisoformat(text)
        if moment.tzinfo is not UTC:
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        return min(moment.timestamp(), _LAST_SECOND)
    except (ValueError, OverflowError):
        return None
