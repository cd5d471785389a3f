"""The released program, for tests of the folders and WARCs that it wrote.

release.cli("crawl", "http://a.test/", *run.flags())
subprocess.Popen([*runs.COMMAND, ...], env=os.environ | release.environment())
"""

import compileall
import fcntl
import shutil
import subprocess
from functools import cache

import pytest

from tests.support import runs

COMMIT = "a9a5f6d"
HOME = runs.ROOT / "build" / f"release-{COMMIT}"


@cache
def environment():
    """Variables under which `python -m warcloop` is the release. Skips without git history."""
    HOME.parent.mkdir(exist_ok=True)
    with HOME.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not HOME.exists():
            _unpack()
    return {"PYTHONPATH": str(HOME / "jobs")}


def cli(*args, env=None, **options):
    """As `runs.cli`."""
    return runs.cli(*args, env=environment() | (env or {}), **options)


def _unpack():
    try:
        command = ["git", "archive", COMMIT, "jobs"]
        tar = subprocess.run(command, cwd=runs.ROOT, capture_output=True, check=True).stdout
    except (FileNotFoundError, subprocess.CalledProcessError):
        pytest.skip(f"this test runs the release, and needs git and the commit {COMMIT}")
    partial = HOME.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    subprocess.run(["tar", "-x"], cwd=partial, input=tar, check=True)
    partial.rename(HOME)
    compileall.compile_dir(HOME, quiet=1)  # As an install would, or each run might compile it.
