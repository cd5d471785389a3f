"""The `warcloop` command. Its modules import the rest of the package only once they run."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import click

from warcloop.cli.terminal import say
from warcloop.errors import UsageError, WarcloopError
from warcloop.version import VERSION

COMMANDS = (
    "crawl",
    "analyze",
    "fetch",
    "status",
    "explain",
    "report",
    "export",
    "robots",
    "query",
    "verify",
    "qa",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            ctx.fail(f"there is no command {cmd_name!r}; the commands are {', '.join(COMMANDS)}")
        command: click.Command = import_module(f"warcloop.cli.{cmd_name}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, message="warcloop %(version)s")
def _warcloop() -> None:
    """A batch web crawler whose memory is its archive.

    \b
    Example:
      warcloop crawl https://example.org/ -o crawl
      warcloop status crawl
    """


def main(args: Sequence[str] | None = None) -> NoReturn:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup asks us to stay.
            signal.signal(number, signal.default_int_handler)
    if sys.version_info < (3, 12):
        # For mrjob's use of distutils, setuptools would load the whole of itself: 0.3 s.
        sys.meta_path[:] = [f for f in sys.meta_path if type(f).__module__ != "_distutils_hack"]
    gc.set_threshold(100_000)  # Importing makes many objects, and no garbage.
    atexit.register(gc.freeze)  # Else Python would walk them all on its way out.
    sys.exit(run(sys.argv[1:] if args is None else args))


def run(args: Sequence[str]) -> int:
    """The exit code."""
    try:
        with _warcloop.make_context("warcloop", list(args)) as context:
            _warcloop.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.ClickException as error:
        return _fail(error.format_message(), 2)
    except WarcloopError as error:
        return _fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except KeyboardInterrupt:
        say("warcloop: interrupted; the same command carries on")
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    return 0


def _fail(message: str, code: int) -> int:
    say(f"warcloop: error: {message}")
    return code
