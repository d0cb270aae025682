"""Pieces of the printed report."""

import os
import platform
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from importlib.metadata import version

from bench.settings import Settings


def progress(message: str) -> None:
    print(f"... {message}", file=sys.stderr, flush=True)


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def describe_run(settings: Settings) -> dict[str, object]:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return {
        "machine": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, {memory / 2**30:.0f} GiB",
        "load before the run": round(os.getloadavg()[0], 2),
        "versions": ", ".join(f"{name} {version(name)}" for name in ("frazil", "duckdb", "pyarrow", "pyiceberg")),
        "python": platform.python_version(),
        **asdict(settings),
    }
