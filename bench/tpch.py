"""TPC-H on Iceberg tables: Frazil beside DuckDB 1.5.5 with its iceberg extension.

Both read the same files (see tpch_data), with the same threads and memory limit, each in its own process. The peer
has a view over `iceberg_scan` for each table and otherwise its default settings. Neither caches results. A time runs
from sending the SQL text to holding the whole result as an Arrow table. Every answer of every Frazil run is compared
with the peer's, and a difference ends the benchmark. The queries are those of DuckDB's tpch extension, with Q11's
fraction divided by the scale, as the specification asks.

Each engine runs every query once, which is its first run, and then once per round. The engines take turns query by
query, in an order that rotates, so noise on the machine falls on all alike; only one is working at any moment. An
engine's time is the sum of each query's best round. The files are in the operating system's cache throughout.

Parts, each on a new lake unless it says otherwise:

- first: default settings and empty caches, for one pass only. Background builds of the hot tier compete with the
  queries, as they do for a new user. It runs alone, so that they slow down no other engine.
- off: `SET hot_tier = off`.
- hot: after `CALL system.warm` on every table. The time and disk space of those calls are the cost of the tier.
- append: the hot lake, and the peer, pointed at the tables as they are after a 1% append. The benchmark fails if
  the tier's files change during this part.
"""

import tempfile
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path

from bench.report import progress
from bench.settings import DATA, Settings
from bench.tpch_data import Dataset
from tests.support import tools
from tests.support.answers import assert_same_answer
from tests.support.peer import start_peer
from tests.support.statements import warm_tables
from tests.support.tpch import QUERY_NUMBERS, load_queries
from tests.support.worker import Worker

PARTS = ("first", "off", "hot", "append")


class _Race:
    """Runs the queries on engines in turn, and keeps their times and answers."""

    def __init__(self, queries: dict[int, str]) -> None:
        self._queries = queries
        self._answers: dict[tuple[str, int], list] = {}
        self.seconds: dict[str, dict[int, list[float]]] = {}  # By engine and query: the first run, then each round.
        self.profiles: dict[str, dict[int, dict]] = {}

    def run(self, engines: dict[str, Worker], rounds: int) -> None:
        names = list(engines)
        for turn in range(1 + rounds):
            progress(f"{', '.join(names)}: {f'round {turn}' if turn else 'first run'}")
            for number, sql in self._queries.items():
                start = (turn + number) % len(names)
                for name in names[start:] + names[:start]:
                    seconds, answer, profile = engines[name].call("run", sql)
                    self.seconds.setdefault(name, {}).setdefault(number, []).append(seconds)
                    self._answers.setdefault((name, number), []).append(answer)
                    if profile:
                        self.profiles.setdefault(name, {})[number] = profile

    def compare(self, name: str, peer: str, hot: bool | None) -> None:
        for number, sql in self._queries.items():
            try:
                for answer in self._answers[name, number]:
                    assert_same_answer(sql, answer, self._answers[peer, number][0])
            except AssertionError as difference:
                raise SystemExit(f"Q{number} of part '{name}' differs from the peer's answer: {difference}") from None
            if hot is not None and bool(self.profiles[name][number]["hot_segments"]) != hot:
                raise SystemExit(f"Q{number} of part '{name}' used the wrong tier: {self.profiles[name][number]}")


def measure(dataset: Dataset, settings: Settings, parts: Collection[str], numbers: Collection[int] | None) -> dict:
    race = _Race(_queries(dataset.scale, numbers or QUERY_NUMBERS))
    measured = {"scale": dataset.scale, "parquet_bytes": dataset.parquet_bytes}
    for file in Path(dataset.folder).rglob("*.parquet"):
        file.read_bytes()  # Or whichever engine went first would pay for the disk.

    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lakes-", dir=DATA)))

        def start(factory: str, *arguments: object, **options: Path) -> Worker:
            worker = stack.enter_context(settings.start(factory, *arguments, **options))
            worker.call("register", dataset.tables)
            return worker

        def start_frazil(lake: str) -> Worker:
            return start("bench.engines.frazil_queries:FrazilQueries", scratch / lake, settings.engine_options)

        if "first" in parts:
            with start_frazil("first") as newcomer:
                race.run({"first": newcomer}, rounds=0)

        peer_options = settings.engine_options | {"temp_directory": str(scratch / "peer-spill")}
        peer = start("bench.engines.duckdb_queries:DuckDBQueries", peer_options, python=tools.peer_python())
        engines = {"peer": peer}
        if "off" in parts:
            engines["off"] = start_frazil("off")
            engines["off"].call("execute", ["SET hot_tier = off"])
        if "hot" in parts or "append" in parts:
            progress("building the hot tier")
            engines["hot"] = start_frazil("hot")
            measured["build_seconds"] = engines["hot"].call("execute", warm_tables(dataset.tables))
            segments = _hot_files(scratch / "hot")
            measured["build_bytes"] = sum(segments.values())

        race.run(engines, settings.rounds)
        for name, hot in {"first": None, "off": False, "hot": True}.items():
            if name in race.seconds:
                race.compare(name, "peer", hot)

        if "append" in parts:
            after_append = {"peer_append": peer, "append": engines["hot"]}
            for engine in after_append.values():
                engine.call("register", dataset.appended)
            race.run(after_append, settings.rounds)
            race.compare("append", "peer_append", hot=True)
            if _hot_files(scratch / "hot") != segments:
                raise SystemExit("the hot tier changed after the append, so the times are not those of a stale tier")

    return measured | {"seconds": race.seconds, "profiles": race.profiles}


def _queries(scale: float, numbers: Collection[int]) -> dict[int, str]:
    with start_peer() as peer:
        queries = load_queries(peer)
    assert "0.0001000000" in queries[11]
    queries[11] = queries[11].replace("0.0001000000", f"{0.0001 / scale:.10f}")
    return {number: queries[number] for number in numbers}


def _hot_files(lake: Path) -> dict[Path, int]:
    return {file: file.stat().st_size for file in (lake / "cache" / "hot").rglob("*") if file.is_file()}
