"""Planning a selective query over many files: Frazil's EXPLAIN beside PyIceberg's `plan_files`.

Two filters are planned on each table (see planning_data). "bounds" is a range of ids, which says nothing about
partitions: every manifest must be read, and column bounds leave 3 files. "partition" is a range within one day: the
manifest list leaves one manifest, and its partition values leave 100 files. The benchmark fails if either planner
picks another number.

Each round starts a fresh process for each planner, one after the other. Imports and opening the catalog are not
timed. The first plan in the process is the cold time, and includes loading the table's metadata. The plans after
it are warm. Each has different constants, so a cache of plans cannot answer it. The best of all rounds counts.

Frazil's time covers the whole statement: parsing, finding the table's current snapshot, pruning and rendering the
plan. PyIceberg's covers `table.scan(filter).plan_files()`, on a table object that it keeps between plans. Memory is
how far the cold plan raises the process's peak resident size.
"""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from datetime import timedelta
from pathlib import Path

from bench.planning_data import FILES_PER_DAY, FIRST_DAY, ROWS_PER_FILE, EventTable
from bench.report import progress
from bench.settings import DATA, Settings
from tests.support.worker import Worker

_WARM_PLANS = 2


def _id_range(files: int, variant: int) -> str:
    first = files // 2 * ROWS_PER_FILE + 1 + variant
    return f"id >= {first} AND id < {first + 2 * ROWS_PER_FILE}"


def _part_of_a_day(files: int, variant: int) -> str:
    start = FIRST_DAY + timedelta(days=files // 2 // FILES_PER_DAY, hours=9, seconds=variant)
    return f"ts >= '{start.isoformat()}' AND ts < '{(start + timedelta(hours=8)).isoformat()}'"


_FILTERS = {"bounds": (_id_range, 3), "partition": (_part_of_a_day, FILES_PER_DAY)}


def measure(tables: Sequence[EventTable], settings: Settings) -> dict:
    """By filter, number of files and planner: for each round, its plans with the cold one first."""
    measured: dict = {name: {} for name in _FILTERS}
    for table in tables:
        with tempfile.TemporaryDirectory(prefix="lakes-", dir=DATA) as lake:
            planners = _planners(table, Path(lake), settings)
            for name, (condition, expected) in _FILTERS.items():
                conditions = [condition(table.files, variant) for variant in range(1 + _WARM_PLANS)]
                rounds = measured[name][table.files] = {planner: [] for planner in planners}
                for turn in range(1, 1 + settings.rounds):
                    progress(f"planning over {table.files:,} files, {name} filter: round {turn}")
                    for planner, start in planners.items():
                        with start() as worker:
                            plans = [worker.call("plan", text) for text in conditions]
                        if (picked := {plan["files"] for plan in plans}) != {expected}:
                            raise SystemExit(f"{planner} picked {picked} files for {conditions[0]}, not {expected}")
                        rounds[planner].append(plans)
    return measured


def _planners(table: EventTable, lake: Path, settings: Settings) -> dict[str, Callable[[], Worker]]:
    factory = "bench.engines.frazil_queries:FrazilQueries"
    with settings.start(factory, settings.clock, lake, settings.engine_options) as worker:
        worker.call("register", {"events": table.metadata})

    def start_frazil() -> Worker:
        shutil.rmtree(lake / "cache", ignore_errors=True)  # Cold means that no earlier process has left help.
        return settings.start("bench.engines.planners:FrazilPlanner", lake, settings.engine_options)

    def start_pyiceberg() -> Worker:
        return settings.start("bench.engines.planners:PyIcebergPlanner", Path(table.folder))

    return {"PyIceberg": start_pyiceberg, "Frazil": start_frazil}
