"""Work that is larger than memory, and input that is larger than the stated limits."""

import subprocess
import sys
import threading

import pytest

import frazil
from tests.support.errors import fails

STREAM = """
import resource, sys, frazil, pyarrow as pa
with frazil.connect(sys.argv[1], memory_limit="100MB", threads=2) as db:
    db.sql("SET hot_tier = off")
    peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    db.sql("SELECT max(pad) FROM t").fetchall()
    before = peak()
    result = db.sql("SELECT id, repeat(pad, 16) FROM t")
    print(sum(batch.nbytes for batch in pa.RecordBatchReader.from_stream(result)), peak() - before)
"""
ROWS = 4_000_000


@pytest.fixture(scope="module")
def big_lake(tmp_path_factory):
    lake = tmp_path_factory.mktemp("big")
    with frazil.connect(lake, memory_limit="1GB", threads=2) as db:
        db.sql(f"CREATE TABLE t AS SELECT n AS id, lpad(n::text, 32, 'x') AS pad FROM generate_series(1, {ROWS}) n")
    return lake


def test_a_result_far_larger_than_the_memory_limit_streams(big_lake):
    output = subprocess.run([sys.executable, "-c", STREAM, big_lake], capture_output=True, check=True).stdout
    streamed, growth = map(int, output.split())
    assert streamed > 2 * 10**9
    assert growth < streamed / 5


def test_a_join_larger_than_the_memory_limit_spills(big_lake):
    spill, seen, done = big_lake / "cache/spill", set(), threading.Event()

    def watch():
        while not done.wait(0.005):
            seen.update(spill.glob("*/*"))

    watcher = threading.Thread(target=watch)
    with frazil.connect(big_lake, memory_limit="150MB", threads=2) as db:
        watcher.start()
        try:
            rows = db.sql("SELECT count(*), sum(a.id - b.id) FROM t a JOIN t b ON a.pad = b.pad").fetchall()
        finally:
            done.set()
            watcher.join()
    assert (rows, bool(seen), list(spill.iterdir())) == ([(ROWS, 0)], True, [])


def test_what_cannot_spill_is_an_error_and_the_connection_lives_on(big_lake):
    with frazil.connect(big_lake, memory_limit="100MB", threads=2) as db:
        with fails("53200", "memory_limit"):
            db.sql("SELECT length(string_agg(pad, ',' ORDER BY pad)), array_length(array_agg(pad), 1) FROM t")
        assert db.sql("SELECT max(id) FROM t").fetchall() == [(ROWS,)]


def test_the_spill_folder_of_a_killed_process_is_cleared(tmp_path):
    script = "import os, sys, frazil; db = frazil.connect(sys.argv[1]); os._exit(0)"
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert list((tmp_path / "cache/spill").iterdir())
    frazil.connect(tmp_path).close()
    assert not list((tmp_path / "cache/spill").iterdir())


@pytest.mark.parametrize(
    ("sql", "sqlstate"),
    [
        ("SELECT '" + "x" * 17 * 1024**2 + "'", "54000"),
        ("SELECT " + "(" * 41 + "1" + ")" * 41, "54001"),
        ("SELECT " + "NOT " * 50_000 + "true", "54001"),
        ("SELECT 1" + " + 1" * 20_000, "54001"),
        ("SELECT 1 FROM " + ", ".join(f"(SELECT 1) t{n}" for n in range(2001)), "54001"),
        ("SELECT $99999", "54000"),
    ],
    ids=range(6),
)
def test_input_past_a_limit_is_refused(db, sql, sqlstate):
    with fails(sqlstate):
        db.sql(sql)


def test_input_within_the_limits_runs(db):
    db.sql("CREATE TABLE t AS SELECT 7 AS n")
    for sql in (
        "SELECT n FROM " + "(SELECT n FROM " * 39 + "t" + ") q" * 39,
        "SELECT " + "abs(" * 39 + "n" + ")" * 39 + " FROM t",
        "SELECT n FROM t WHERE " + " OR ".join(f"n = {n}" for n in range(3000)),
        "SELECT n FROM t WHERE n IN (" + ", ".join(map(str, range(20_000))) + ")",
        " UNION ".join(["SELECT n FROM t"] * 300),
    ):
        assert db.sql(sql).fetchall() == [(7,)]


def test_with_queries_that_double_at_each_level_bind_quickly(db):
    db.sql("CREATE TABLE t AS SELECT 1 AS n")
    levels = "".join(f", c{n + 1} AS MATERIALIZED (SELECT n FROM c{n} UNION SELECT n FROM c{n})" for n in range(30))
    assert db.sql(f"WITH c0 AS (SELECT n FROM t){levels} SELECT * FROM c30 WHERE n = 1").fetchall() == [(1,)]


def test_views_that_double_at_each_level_are_refused(db):
    db.sql("CREATE VIEW v0 AS SELECT 1 AS n")
    with fails("54001"):
        for level in range(12):
            db.sql(f"CREATE VIEW v{level + 1} AS SELECT a.n FROM v{level} a, v{level} b")


def test_a_long_list_of_rows_keeps_the_meaning_of_null(db):
    pairs = ", ".join(f"({n}, 'k{n}')" for n in range(5000))
    rows = "VALUES (1, 'k1'), (1, 'k2'), (1, NULL), (-1, NULL)"
    found = db.sql(f"SELECT (n, s) IN ({pairs}) FROM ({rows}) v(n, s) ORDER BY n DESC, s").fetchall()
    assert found == [(True,), (False,), (None,), (False,)]
