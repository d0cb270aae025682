"""Delta tables through SQL, with the faults that other engines shipped."""

import datetime as dt
import random
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import frazil
from tests.delta.logs import Log, column, header, mapped_by_id, remove, struct_of
from tests.support.errors import fails


def register(db, location):
    db.sql(f"CALL system.register_table('t', '{location}')")


def rows(db, sql):
    """The answer, which must be the same with pruning off and from the hot tier."""
    answers = []
    for setup in (["SET hot_tier = off", "SET pruning = off"], ["SET pruning = on"], ["SET hot_tier = on"]):
        for statement in setup:
            db.sql(statement)
        if setup == ["SET hot_tier = on"]:
            db.sql("CALL system.warm('t')").fetchall()
        answers.append([tuple(row) for row in db.sql(sql).fetchall()])
    assert answers[0] == answers[1] == answers[2]
    return answers[0]


def test_partition_values_are_found_by_physical_name(db, log):
    columns = column("id", "long", "col-1", 1), column("p", "string", "col-2", 2)
    files = [log.data(p, {"col-1": [id_]}, partition={"col-2": p}) for id_, p in [(1, "a"), (2, "b")]]
    log.commit(*header(*columns, partition_by=["p"], mapping="name"), *files)
    register(db, log.location)
    assert rows(db, "SELECT * FROM t WHERE p = 'a'") == [(1, "a")]


def test_a_timestamp_beyond_its_logged_maximum_is_found(db, log):
    logged = {"ts": "2025-01-01T10:00:00.000Z"}
    stats = {"numRecords": 1, "minValues": logged, "maxValues": logged, "nullCount": {"ts": 0}}
    file = log.data("a", {"ts": [dt.datetime(2025, 1, 1, 10, 0, 0, 700, dt.UTC)]}, stats=stats)
    log.commit(*header(column("ts", "timestamp")), file)
    register(db, log.location)
    assert rows(db, "SELECT count(*) FROM t WHERE ts = TIMESTAMPTZ '2025-01-01 10:00:00.000700+00'") == [(1,)]
    assert rows(db, "SELECT count(*) FROM t WHERE ts <= TIMESTAMPTZ '2025-01-01 10:00:00+00'") == [(0,)]


def test_live_rows_survive_a_deletion_vector_and_deleted_ones_a_restore(db, log):
    def file(vector=None):
        return {"add": whole["add"] | {"deletionVector": vector}}

    whole = log.data("a", {"id": [1, 2]}, partition={"p": "1"})
    columns = column("id", "long"), column("p", "long")
    log.commit(*header(*columns, partition_by=["p"], features=["deletionVectors"]), whole)
    register(db, log.location)
    assert rows(db, "SELECT count(*) FROM t") == [(2,)]
    _, vector = log.vectors([0])
    log.commit(file(vector), remove("a"))
    assert (rows(db, "SELECT * FROM t"), rows(db, "SELECT count(*) FROM t WHERE p = 1")) == ([(2, 1)], [(1,)])
    log.commit(file(), remove("a", vector))
    assert rows(db, "SELECT * FROM t ORDER BY id") == [(1, 1), (2, 1)]


def test_an_unknown_reader_feature_stops_a_registered_table(db, log):
    log.commit(*header(), log.data("a", {"id": [1]}))
    register(db, log.location)
    log.commit(*header(features=["timeMachine"]))
    with pytest.raises(frazil.Error, match="timeMachine"):
        db.sql("SELECT * FROM t").fetchall()


def test_renamed_dropped_and_added_columns(db, log):
    def head(*columns):
        return header(*columns, mapping="name")

    inner = struct_of(column("x", "long", "col-x", 4))
    nested = {"type": "map", "keyType": "string", "valueType": {"type": "array", "elementType": inner}}
    values = pa.array([{"k": [{"col-x": 3}]}], pa.map_(pa.string(), pa.list_(pa.struct({"col-x": pa.int64()}))))
    file = log.data("f", {"a": [1], "b": [2], "m": values})
    log.commit(*head(column("a", "long", "a", 1), column("b", "long", "b", 2), column("m", nested, "m", 3)), file)
    register(db, log.location)
    assert rows(db, "SELECT a, b FROM t") == [(1, 2)]
    log.commit(*head(column("b", "long", "a", 1), column("a", "long", "col-5", 5), column("n", nested, "m", 3)))
    assert rows(db, "SELECT a, b FROM t") == [(None, 1)]
    assert db.sql("SELECT n FROM t").to_arrow()["n"].to_pylist() == [[("k", [{"x": 3}])]]


def test_columns_mapped_by_id(db, log):
    mapped_by_id(log)
    register(db, log.location)
    assert rows(db, "SELECT a, points FROM t ORDER BY a") == [(5, [{"x": 1}]), (None, [{"x": 0}])]


def test_widened_columns(db, log):
    changes = {
        "a": ("float", "double", pa.array([3.4], pa.float32())),
        "b": ("integer", "decimal(12,2)", pa.array([7], pa.int32())),
        "c": ("date", "timestamp_ntz", pa.array([dt.date(2024, 9, 9)])),
    }
    columns = [
        column(name, new, **{"delta.typeChanges": [{"fromType": old, "toType": new}]})
        for name, (old, new, _) in changes.items()
    ]
    logged = {"a": 3.4, "b": 7, "c": "2024-09-09"}
    stats = {"numRecords": 1, "minValues": logged, "maxValues": logged}
    file = log.data("f", {name: values for name, (_, _, values) in changes.items()}, stats=stats)
    log.commit(*header(*columns, features=["typeWidening", "timestampNtz"]), file)
    register(db, log.location)
    found = rows(db, "SELECT * FROM t WHERE a BETWEEN 3.40000001 AND 4 AND b = 7 AND c = TIMESTAMP '2024-09-09'")
    assert found == [(3.4000000953674316, Decimal("7.00"), dt.datetime(2024, 9, 9))]


def test_a_table_that_deltalake_keeps_changing(db, tmp_path):
    rng, location, model = random.Random(3), tmp_path / "delta", []
    schema = pa.schema({"id": pa.int64(), "p": pa.string(), "tags": pa.list_(pa.int8())})
    for step in range(4):
        new = [(step * 10 + n, rng.choice(["a b", "c/*d?", "100%", None]), [n, None]) for n in range(6)]
        write_deltalake(
            location, pa.table(list(zip(*new, strict=True)), schema=schema), mode="append", partition_by="p"
        )
        DeltaTable(location).delete(f"id % 7 = {step}")
        model = [row for row in model + new if row[0] % 7 != step]
        if step == 0:
            register(db, location)
        if step == 2:
            DeltaTable(location).create_checkpoint()
        assert rows(db, "SELECT * FROM t ORDER BY id") == model
        expected = sum(id_ > 12 and p == "100%" for id_, p, _ in model)
        assert rows(db, "SELECT count(*) FROM t WHERE id > 12 AND p = '100%'") == [(expected,)]


def test_partition_values_beyond_four_digit_years(db, tmp_path):
    log, days = Log(tmp_path / "far"), ["+10000-02-29", "2020-01-01", "-0044-03-15", None]
    values = [{"d": day, "c": day and f"{day}T01:02:03.000004Z"} for day in days]
    files = [log.data(f"{n}.parquet", {"n": [n]}, partition=value) for n, value in enumerate(values)]
    columns = column("n", "long"), column("d", "date"), column("c", "timestamp")
    log.commit(*header(*columns, partition_by=["d", "c"]), *files)
    register(db, log.root)
    assert rows(db, "SELECT d::text, c::text FROM t WHERE d <> '2020-01-01' ORDER BY n") == [
        ("10000-02-29", "10000-02-29 01:02:03.000004+00"),
        ("0045-03-15 BC", "0045-03-15 01:02:03.000004+00 BC"),
    ]


@pytest.mark.parametrize("names", [[], [""]])
def test_a_struct_that_cannot_be_read_is_refused(db, tmp_path, names):
    log, inner = Log(tmp_path / "odd"), struct_of(*(column(name, "long") for name in names))
    log.commit(*header(column("n", "long"), column("s", inner)), log.data("f.parquet", {"n": [1]}))
    register(db, log.root)
    assert db.sql("SELECT n FROM t").fetchall() == [(1,)]
    with fails("0A000", '"s" of type struct<'):
        db.sql("SELECT s FROM t").fetchall()
