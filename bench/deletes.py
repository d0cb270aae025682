"""Scans of a table that has lost 5% of its rows: Frazil beside DuckDB 1.5.5 with its iceberg extension.

The method is that of the TPC benchmarks (see tpc), on the tables of deletes_data, with new processes for each kind of
delete. Each first counts the rows of the table as it was before the deletes, so that loading libraries is not timed.
The first run of the first query is then the one that reads the delete files. Frazil keeps the positions in memory from
then on, and the peer reads them for each query.

Parts:

- off: `SET hot_tier = off`.
- masked: the table was warmed before the deletes, so its segment holds the deleted rows and each scan masks them.
  The benchmark fails if the tier's files change.
- hot: the table was warmed after the deletes.
"""

from collections.abc import Collection
from pathlib import Path

from bench.deletes_data import Dataset
from bench.race import Race, engines_over
from bench.report import markdown_table, verdict
from bench.settings import Settings
from tests.support import tpch
from tests.support.peer import start_peer
from tests.support.statements import warm_tables

_TABLE = "lineitem"
_PARTS = {"off": "Hot tier off", "masked": "Warmed before the deletes", "hot": "Warmed after"}


def measure(dataset: Dataset, settings: Settings, kinds: Collection[str]) -> dict:
    queries = _queries()
    seconds = {kind: _race(dataset, {_TABLE: dataset.tables[kind]}, queries, settings) for kind in kinds}
    return {"scale": dataset.scale, "rows": dataset.rows, "deleted_rows": dataset.deleted_rows, "seconds": seconds}


def _queries() -> dict[str, str]:
    with start_peer() as peer:
        standard = tpch.load_queries(peer)
    return {
        "Sum of a column": f"SELECT sum(l_quantity) FROM {_TABLE}",
        "count(*)": f"SELECT count(*) FROM {_TABLE}",
        "TPC-H Q1": standard[1],
        "TPC-H Q6": standard[6],
        "1,000 order keys": f"SELECT * FROM {_TABLE} WHERE l_orderkey BETWEEN 50001 AND 51000",
    }


def _race(dataset: Dataset, tables: dict[str, str], queries: dict[str, str], settings: Settings) -> dict:
    race = Race(queries)
    with engines_over(map(Path, dataset.files), settings) as start:
        whole = {_TABLE: dataset.whole}
        engines = {"peer": start.peer(whole)} | {name: start.frazil(name, whole) for name in _PARTS}
        engines["off"].call("execute", ["SET hot_tier = off"])
        engines["masked"].call("execute", warm_tables(whole))
        for engine in engines.values():
            engine.call("run", queries["count(*)"])
            engine.call("register", tables)
        engines["hot"].call("execute", warm_tables(tables))
        segments = start.hot_files("masked")
        race.run(engines, settings.rounds)
        if start.hot_files("masked") != segments:
            raise SystemExit("the hot tier changed after the deletes, so the times are not those of a mask")
    for name in _PARTS:
        race.compare(name, "peer", hot=name != "off")
    return race.seconds


def render(measured: dict) -> str:
    rows = []
    for kind, seconds in measured["seconds"].items():
        first = next(iter(seconds["peer"]))
        rows.append(_row(kind, f"{first}, first run", {name: seconds[name][first][0] for name in seconds}))
        rows += (
            _row("", query, {name: min(seconds[name][query][1:]) for name in seconds}) for query in seconds["peer"]
        )
    return "\n\n".join(
        [
            f"## Deletes, scale {measured['scale']:g}: {measured['deleted_rows']:,} of {measured['rows']:,} rows",
            "Best time in ms, and in brackets its share of the peer's. The target is at most 1 in every column.",
            markdown_table(["Deletes", "Scan", "DuckDB 1.5.5", *_PARTS.values(), "Result"], rows),
        ]
    )


def _row(kind: str, query: str, seconds: dict[str, float]) -> list[str]:
    peer = seconds["peer"]
    cells = (f"{seconds[name] * 1000:,.0f} ({seconds[name] / peer:.2f})" for name in _PARTS)
    return [kind, query, f"{peer * 1000:,.0f}", *cells, verdict(all(seconds[name] <= peer for name in _PARTS))]
