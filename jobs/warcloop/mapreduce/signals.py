"""Ctrl-C, SIGTERM and SIGHUP in a step that must not be cut, as while a WARC is open."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def blocked() -> Iterator[None]:
    """Have the kernel hold them back. A fork made meanwhile must unblock them itself."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def deferred() -> Iterator[list[int]]:
    """Note the signals in a list, and pass the first on at the end. A second one acts at once.

    An exception could land in a callback of libcurl's, and there look like a server's fault.
    """
    caught: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    before = {
        number: handler
        for number in STOPS
        if is_main and (handler := signal.getsignal(number)) not in (None, signal.SIG_IGN)
    }

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        caught.append(number)
        restore()

    for number in before:
        signal.signal(number, note)
    try:
        yield caught
    finally:
        restore()
    if caught:
        signal.raise_signal(caught[0])
        raise KeyboardInterrupt  # Its handler let it pass, but the list is not done.
