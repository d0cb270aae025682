"""Pruning and the hot tier never change a result, and pruning does skip what it should."""

import random
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

from tests.support.iceberg_tables import in_every_mode, register

LONG_TEXT = "é" * 16
VALUES = {
    "int": [-(2**31), -11, -10, -1, 0, 1, 9, 10, 2**31 - 1],
    "bigint": [-(2**63) + 8, -1, 0, 7, 2**53, 2**53 + 1, 2**63 - 1],
    "numeric(9,2)": [Decimal(text) for text in ("-1.28", "-0.01", "0", "0.10", "1.27", "1.28", "9999999.99")],
    "numeric(30,5)": [Decimal(text) for text in ("-1e24", "-0.00001", "0", "3.5", "1e20")],
    "real": [float("-inf"), -0.0, 0.0, 0.1, 16777216.0, float("inf"), float("nan")],
    "float8": [float("-inf"), -1.5, 0.0, 0.1, 2.0**53, float("nan")],
    "text": ["", "a", "ab", "abc", "b", "a%", "NULL", "it's", "\U0010ffff" * 17, LONG_TEXT, LONG_TEXT + "z"],
    "bytea": [b"", b"\0", b"a", b"a\0", b"ab", b"\xff" * 17],
    "boolean": [False, True],
    "uuid": [UUID(int=number) for number in (0, 5, 2**127, 2**128 - 1)],
    "time": [time(0), time(12, 0, 0, 1), time(23, 59)],
    "date": [date(1, 1, 1), date(1969, 12, 31), date(1970, 1, 1), date(2024, 1, 31), date(2024, 2, 1)],
    "timestamp": [
        datetime(1969, 12, 31, 23, 59, 59, 999999),
        datetime(1970, 1, 1),
        datetime(2024, 1, 31, 23, 30),
        datetime(2024, 2, 1),
        datetime(2024, 2, 1, 0, 0, 0, 1),
    ],
}
VALUES["timestamptz"] = [value.replace(tzinfo=UTC) for value in VALUES["timestamp"]]
NUMBERS = [
    "0.1",
    "-0.005",
    "1.275",
    "9.5",
    "1e1",
    "0.1::real",
    "9007199254740993",
    "9007199254740992e0",
    "'1'",
    "10^30",
]
TIMES = ["'2024-02-01'", "date '2024-02-01'", "timestamp '2024-01-31 23:30'", "timestamptz '2024-02-01 09:00+09'"]
TIMES += ["date '2024-01-31' + interval '1 day'", "'2024-01-31 23:30'", "timestamp 'infinity'"]
TIME_TRANSFORMS = ["year({})", "month({})", "day({})"]


def transforms(type_):
    found = [None, "{}"]
    if type_ not in ("real", "float8", "boolean"):
        found.append("bucket(3, {})")
    if type_.startswith(("int", "bigint", "numeric", "text", "bytea")):
        found.append("truncate(2, {})" if type_ in ("text", "bytea") else "truncate(10, {})")
    if type_.startswith(("date", "timestamp")):
        found += TIME_TRANSFORMS + ["hour({})"] * (type_ != "date")
    return found


def condition(generator, type_, parameters, depth=0):
    def constant():
        others = NUMBERS if isinstance(VALUES[type_][0], int | float | Decimal) and type_ != "boolean" else []
        others = TIMES if type_.startswith(("date", "timestamp")) else others
        if others and generator.random() < 0.4:
            return generator.choice(others)
        parameters.append(generator.choice([*VALUES[type_], *VALUES[type_], None]))
        return f"${len(parameters)}"

    if depth < 2 and generator.random() < 0.35:
        left, right = (condition(generator, type_, parameters, depth + 1) for _ in range(2))
        return generator.choice(["({} AND {})", "({} OR {})", "NOT ({} OR {})", "NOT ({} AND {})"]).format(left, right)
    column = "v::date" if type_.startswith("timestamp") and generator.random() < 0.3 else "v"
    operator, negation = generator.choice(["=", "<>", "<", "<=", ">", ">="]), generator.choice(["", "NOT"])
    forms = [
        lambda: f"{column} {operator} {constant()}",
        lambda: f"{constant()} {operator} {column}",
        lambda: f"{column} {negation} BETWEEN {constant()} AND {constant()}",
        lambda: f"{column} {negation} IN ({constant()}, {constant()})",
        lambda: f"v IS {negation} NULL",
        lambda: f"id {operator} {generator.randrange(12)}",
    ]
    if type_ == "text":
        forms.append(lambda: f"v {negation} LIKE '{generator.choice(['a%', 'a_', '%b', 'ab', '%', LONG_TEXT + '%'])}'")
    return generator.choice(forms)()


@pytest.mark.parametrize(("type_", "transform"), [(type_, how) for type_ in VALUES for how in transforms(type_)])
def test_random_conditions_keep_their_rows(db, type_, transform):
    generator = random.Random(f"{type_} {transform}")
    db.sql(f"CREATE TABLE t (id int, v {type_})" + (f" PARTITIONED BY ({transform.format('v')})" if transform else ""))
    stored = [generator.choice([*VALUES[type_], None]) for _ in range(12)]
    for start in range(0, 12, 3):
        db.cursor().executemany("INSERT INTO t VALUES ($1, $2)", list(enumerate(stored))[start : start + 3])
    db.sql(f"CALL system.warm('t'); SET timezone = '{generator.choice(['UTC', 'Asia/Tokyo', 'America/Adak'])}'")
    for _ in range(16):
        parameters = []
        where = condition(generator, type_, parameters)
        # No accelerator sees a condition in the select list.
        db.sql("SET hot_tier = off")
        verdicts = db.sql(f"SELECT id, {where} FROM t ORDER BY id", parameters)
        expected = [(id_,) for id_, passes in verdicts.fetchall() if passes]
        for hot in ("off", "on"):
            db.sql(f"SET hot_tier = {hot}")
            found = db.sql(f"SELECT id FROM t WHERE {where} ORDER BY id", parameters).fetchall()
            assert found == expected, (where, parameters, stored)
        assert db.sql(f"SELECT count(*) FROM t WHERE {where}", parameters).fetchall() == [(len(expected),)], where


@pytest.fixture
def days(db):
    """Ten files, one for each day, with ids 0-9, 10-19 and so on."""
    db.sql("""
        CREATE TABLE t PARTITIONED BY (day(ts)) AS
        SELECT n AS id, timestamp '2024-01-01' + n / 10 * interval '1 day' + interval '1 hour' AS ts,
            'k' || n / 10 AS key
        FROM generate_series(0, 99) n;
        CREATE VIEW v AS SELECT id AS renamed, ts FROM t""")
    return db


@pytest.mark.parametrize(
    ("sql", "files"),
    [
        ("SELECT * FROM t WHERE id = 15", 1),
        ("SELECT * FROM t WHERE id IN (1, 95) OR key = 'k5'", 3),
        ("SELECT * FROM t WHERE id = ANY (ARRAY[1, 95])", 2),
        ("SELECT * FROM t WHERE NOT (id >= 20)", 2),
        ("SELECT * FROM t WHERE key LIKE 'k3%'", 1),
        ("SELECT * FROM t WHERE ts >= date '2024-01-11' - interval '2 days'", 2),
        ("SELECT * FROM t WHERE ts::date = '2024-01-05'", 1),
        ("SELECT * FROM t WHERE ts > now()", 0),
        ("SELECT * FROM v WHERE renamed = 15", 1),
        ("WITH c AS (SELECT id, count(*) FROM t GROUP BY id) SELECT * FROM c WHERE id = 15", 1),
        ("SELECT * FROM (SELECT 1) q LEFT JOIN t ON id = 15", 1),
        ("SELECT * FROM t WHERE id % 8 = 2", 10),
    ],
)
def test_files_are_skipped(days, sql, files):
    profile = days.sql(sql).profile
    assert (profile["files_read"], profile["files_total"]) == (files, 10)
    days.sql("SET pruning = off")
    assert days.sql(sql).profile["files_read"] == 10


@pytest.mark.parametrize(
    ("where", "count", "files_read"),
    [("true", 100, 0), ("ts < '2024-01-03'", 20, 0), ("id >= 90", 10, 0), ("id >= 85", 15, 2), ("id % 8 = 2", 13, 10)],
)
def test_counting_uses_metadata_only_where_that_is_exact(days, where, count, files_read):
    result = days.sql(f"SELECT count(*) FROM t WHERE {where}")
    assert result.fetchall() == [(count,)]
    assert result.profile["files_read"] == files_read
    assert (result.profile["bytes_read"] == 0) == (files_read == 0)


def test_manifests_are_skipped_by_their_partition_summaries(db):
    db.sql("CREATE TABLE t (id int) PARTITIONED BY (bucket(8, id))")
    for id_ in range(5):
        db.sql("INSERT INTO t VALUES ($1)", [id_])
    plan = [line for (line,) in db.sql("EXPLAIN SELECT * FROM t WHERE id = 3").fetchall()]
    assert "  Manifests: 1 of 5 read" in plan


def test_absent_statistics_are_not_read_as_zero(db, catalog):
    rows = pa.table({"x": [1, None]})
    table = catalog.create_table("tables.t", rows.schema, properties={"write.metadata.metrics.default": "none"})
    table.append(rows)
    register(db, table.metadata_location)
    for test in ("IS NULL", "IS NOT NULL"):
        assert in_every_mode(db, f"SELECT count(*) FROM t WHERE x {test}") == [(1,)]


def test_nan_is_above_the_bounds_that_leave_it_out(db, catalog):
    rows = pa.table({"id": [1, 2], "v": [1.0, float("nan")]})
    table = catalog.create_table("tables.t", rows.schema)
    table.append(rows)
    register(db, table.metadata_location)
    assert in_every_mode(db, "SELECT id FROM t WHERE v > 5") == [(2,)]
    assert in_every_mode(db, "SELECT max(v)::text FROM t") == [("NaN",)]


def test_a_month_partition_keeps_its_first_instant(db):
    db.sql("""CREATE TABLE t (ts timestamp) PARTITIONED BY (month(ts));
        INSERT INTO t VALUES ('2025-01-10'), ('2025-02-01'), ('2025-02-20')""")
    for where, count in (("< '2025-02-01'", 1), ("= '2025-02-01'", 1), ("< '2025-02-15'", 2)):
        assert in_every_mode(db, f"SELECT count(*) FROM t WHERE ts {where}") == [(count,)]
