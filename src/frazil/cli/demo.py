"""`frazil demo`: a small lake, one join across two table formats, and what it did not have to read."""

import shlex
import sys
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from frazil.cli.demo_delta import RIDERS, write_riders
from frazil.cli.runner import Runner
from frazil.errors import Error, State
from frazil.service.lake import Lake
from frazil.service.session import Session
from frazil.sql.script import split

_MARKER = ".frazil-demo"
_RIDERS_FOLDER = "riders-delta"

_CREATE_TRIPS = f"""\
CREATE TABLE trips PARTITIONED BY (day(started_at)) AS
SELECT n AS trip_id,
       n * n % 7919 % {RIDERS} AS rider_id,
       TIMESTAMP '2026-01-01' + n * INTERVAL '10 seconds' AS started_at,
       CAST(4 + n * 31 % 2700 * 0.01 AS numeric(6, 2)) AS fare
FROM generate_series(0, 259199::bigint) AS series(n)"""

_JOIN = """\
SELECT city, count(*) AS trips, sum(fare) AS revenue
FROM trips JOIN riders USING (rider_id)
WHERE started_at >= '2026-01-10' AND started_at < '2026-01-12' AND region = 'europe'
GROUP BY city
ORDER BY revenue DESC"""


def run_demo(root: Path) -> None:
    _claim(root)
    with Lake(root) as lake, Runner(Session(lake), "table") as runner:
        existing = runner.session.names()
        print("1. An Iceberg table: 30 days of trips, a file for each day.")
        if "trips" in existing:
            print("\nKept from the last run.")
        else:
            _show_and_run(runner, _CREATE_TRIPS)

        print("\n2. A Delta table, read where it lies: riders, a file for each region.")
        if "riders" in existing:
            print("\nKept from the last run.")
        else:
            folder = root.resolve() / _RIDERS_FOLDER
            write_riders(folder)
            location = str(folder).replace("'", "''")
            _show_and_run(runner, f"CALL system.register_table('riders', '{location}')")

        print("\n3. A join of the two.")
        # The hot tier would answer later runs, and leave no reads of Parquet to count.
        runner.session.configure("hot_tier", "off")
        _show_skipped(_show_and_run(runner, _JOIN), _parquet_bytes(root))
    _show_next_steps(root)


def _claim(root: Path) -> None:
    """The demo writes only into a folder that was empty when it first came, and deletes nothing."""
    root.mkdir(parents=True, exist_ok=True)
    if not (root / _MARKER).exists() and any(root.iterdir()):
        message = f'"{root}" holds files that the demo did not make'
        raise Error(State.INVALID_PARAMETER_VALUE, message, "Name a new or empty folder with --lake.")
    (root / _MARKER).touch()


def _show_and_run(runner: Runner, sql: str) -> dict[str, Any]:
    print(f"\n{sql};\n")
    with runner.interruptible():
        return runner.run(split(sql)[0]).profile


def _parquet_bytes(root: Path) -> int:
    """Of the demo's two tables, whatever else has been added to the lake."""
    patterns = ("warehouse/*/public/trips-*/data/**/*.parquet", f"{_RIDERS_FOLDER}/*/*.parquet")
    return sum(path.stat().st_size for pattern in patterns for path in root.glob(pattern))


def _show_skipped(profile: dict[str, Any], size: int) -> None:
    files = profile["files_total"]
    print(
        f"\nSkipped {files - profile['files_read']} of {files} files"
        f" and {decimal(max(0, size - profile['bytes_read']))} of {decimal(size)}."
        f" The query took {profile['total_ms']:.0f} ms."
    )


def _show_next_steps(root: Path) -> None:
    program = [sys.executable, "-m", "frazil"] if sys.argv[0].endswith("__main__.py") else [sys.argv[0]]
    frazil, lake = shlex.join(program), f"--lake {shlex.quote(str(root))}"
    print(f"""
Try next:
  Open a shell
    {frazil} sql {lake}
  See what a query reads
    {frazil} sql {lake} -c "EXPLAIN ANALYZE SELECT sum(fare) FROM trips WHERE trip_id < 100"
  Query a table of your own
    {frazil} sql {lake} -c "CALL system.register_table('mine', 's3://bucket/table')"
  Serve the lake, then connect with: psql -h 127.0.0.1 -p 5433 -d lake
    {frazil} serve {lake}""")
