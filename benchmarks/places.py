"""Where the benchmarks keep their inputs, peers and outputs."""

import shutil
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build/bench"
WARCLOOP = Path(sys.executable).with_name("warcloop")


def fresh(name: str) -> Path:
    folder = BUILD / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def warc_bytes(name: str) -> int:
    return sum(path.stat().st_size for path in (BUILD / name).rglob("*.warc.gz"))
