"""Running tasks in forks of this process, and stopping them all when one fails."""

import gc
import multiprocessing
import pickle
import signal
import time
from collections.abc import Callable, Iterable
from multiprocessing.connection import Connection, wait
from typing import Any

from warcloop.errors import WarcloopError
from warcloop.mapreduce import signals

STOP_WAIT = 3  # Seconds that a stopped task has to close its files.


def run_all(tasks: Iterable[Callable[[], None]], at_once: int | None) -> None:
    waiting = list(tasks)[::-1]
    limit, context = at_once or len(waiting), multiprocessing.get_context("fork")
    gc.freeze()  # Else each fork's collector would copy the pages that it shares with us.
    running: dict[Any, multiprocessing.process.BaseProcess] = {}
    try:
        while waiting or running:
            while waiting and len(running) < limit:
                ours, theirs = context.Pipe(duplex=False)
                process = context.Process(target=_run_task, args=(waiting.pop(), theirs))
                with signals.blocked():  # Until the task has its handlers, and we have the task.
                    process.start()
                    running[ours] = process
                theirs.close()
            for pipe in wait(list(running)):
                _reap(running.pop(pipe), pipe)
    finally:
        gc.unfreeze()
        _stop(list(running.values()))


def death(code: int) -> str:
    cause = f"killed by {signal.Signals(-code).name}" if code < 0 else f"exit code {code}"
    return f"a task died ({cause}); the same command carries on"


def _run_task(task: Callable[[], None], pipe: Connection) -> None:
    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # The driver passes the terminal's signals on, once.
    signal.signal(signal.SIGTERM, stop)
    try:
        try:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, signals.STOPS)
            task()
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Only the report is left.
    except KeyboardInterrupt:
        pipe.send(WarcloopError("a task was told to stop"))
    except (WarcloopError, OSError) as error:
        pipe.send(WarcloopError(str(error)))
    else:
        pipe.send(None)


def _reap(process: multiprocessing.process.BaseProcess, pipe: Any) -> None:
    with pipe:
        try:
            error = pipe.recv()
        except (EOFError, pickle.UnpicklingError):
            process.join()
            error = WarcloopError(death(process.exitcode or 0))
    process.join()
    if error:
        raise error


def _stop(processes: list[multiprocessing.process.BaseProcess]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + STOP_WAIT
    for process in processes:
        process.join(max(0, deadline - time.monotonic()))
        process.kill()
        process.join()
