"""Data that is generated once and kept."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

from bench.report import progress
from bench.settings import DATA


def generate_once(name: str, generate: Callable[[Path], dict]) -> dict:
    """Returns what `generate` returned for its folder, in this run or an earlier one."""
    folder = DATA / name
    finished = folder / "finished.json"
    # Iceberg metadata holds absolute paths, so data that moved with the checkout is of no use.
    if not finished.exists() or json.loads(finished.read_text())["folder"] != str(folder):
        progress(f"generating {name}")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        finished.write_text(json.dumps({"folder": str(folder), "data": generate(folder)}, indent=1))
    return json.loads(finished.read_text())["data"]
