"""Pruning never drops a row that matches, and never vouches for one that doesn't."""

import datetime as dt
import json
import math
import random
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from frazil.formats.delta.table import open_delta
from frazil.formats.predicate import ALWAYS, And, In, IsNull, NotIn, NotNull, Or, Range
from tests.delta.logs import add, column, field, header, inline_vector, names, paths, struct_of

MICROS = 1_700_000_000_000_000
FLOATS = [-math.inf, -1e30, -0.1, 0.0, 1e-40, 0.1, 3.4, 2.0**60, math.inf, math.nan]
# Values in their stored form, near the places where writers round or cut.
POOLS = {
    pa.bool_(): [0, 1],
    pa.int16(): [-32768, -1, 0, 7, 32767],
    pa.int64(): [-(2**63), -1, 0, 2**53, 2**53 + 1, 2**63 - 1],
    pa.float32(): [float(np.float32(value)) for value in FLOATS],
    pa.float64(): FLOATS,
    pa.decimal128(9, 2): [-999_999_999, -1, 0, 29, 57, 110, 999_999_999],
    pa.decimal128(18, 4): [1 - 10**18, 0, 10**17 + 1, 10**17 + 2, 10**18 - 1],
    pa.decimal128(38, 0): [1 - 10**38, -(2**70), 0, 2**63, 2**70 + 1, 10**38 - 1],
    pa.decimal128(38, 30): [-(10**37) - 1, -1, 0, 1, 10**30 + 1, 10**30 + 2],
    pa.date32(): [-700_000, -1, 0, 20_000, 2_900_000],
    pa.timestamp("us"): [-1500, -1, 0, 999, MICROS, MICROS + 700, MICROS + 1000],
    pa.timestamp("us", "UTC"): [-1500, -1, 0, 999, MICROS, MICROS + 700, MICROS + 1000],
    pa.string(): [text.encode() for text in ["", "a", "a\0", "a?", "b" * 70, "b" * 71, "é" * 40, "\U0010ffff" * 20]],
    pa.binary(): [b"", b"\0", b"a", b"\xff" * 70],
}


def to_arrow(values, type_):
    if pa.types.is_decimal(type_):
        return pa.array([None if value is None else Decimal(f"{value}e-{type_.scale}") for value in values], type_)
    return pa.array(values, pa.int8()).cast(type_) if type_ == pa.bool_() else pa.array(values, type_)


def passes(predicate, row):
    match predicate:
        case And(terms):
            return all(passes(term, row) for term in terms)
        case Or(terms):
            return any(passes(term, row) for term in terms)
    value = row[predicate.field.name]
    if value is None or isinstance(predicate, IsNull | NotNull):
        return isinstance(predicate, IsNull) == (value is None)
    if isinstance(predicate, In | NotIn):
        return (value in predicate.values) == isinstance(predicate, In)
    if value != value:
        return predicate.high is None
    above = predicate.low is None or value > predicate.low or (value == predicate.low and not predicate.low_open)
    below = predicate.high is None or value < predicate.high or (value == predicate.high and not predicate.high_open)
    return above and below


def leaves(column_, pool):
    yield from (IsNull(column_), NotNull(column_))
    values = sorted(value for value in pool if value == value)
    for value, after in zip(values, [*values[1:], values[-1]], strict=True):
        yield from (In(column_, (value,)), NotIn(column_, (value,)), In(column_, tuple(sorted({value, after}))))
        for is_open in (False, True):
            yield Range(column_, low=value, low_open=is_open)
            yield Range(column_, high=value, high_open=is_open)
            yield Range(column_, value, after, high_open=is_open)


@pytest.mark.parametrize("stats", ["commits", "json checkpoint", "struct checkpoint"])
@pytest.mark.parametrize("seed", range(2))
def test_random_predicates_over_tables_written_by_deltalake(storage, tmp_path, seed, stats):
    rng, location, rows = random.Random(seed), str(tmp_path / "t"), []
    types = {f"c{n}": type_ for n, type_ in enumerate(POOLS)} | {"p": pa.int16()}
    as_struct = stats == "struct checkpoint"
    settings = {"writeStatsAsStruct": as_struct, "writeStatsAsJson": not as_struct}
    configuration = {f"delta.checkpoint.{name}": json.dumps(value) for name, value in settings.items()}
    for step in range(10):
        chosen = {name: rng.sample([*POOLS[type_], None], rng.randint(1, 3)) for name, type_ in types.items()}
        new = [{name: rng.choice(pool) for name, pool in chosen.items()} for _ in range(5)]
        columns = {name: to_arrow([row[name] for row in new], type_) for name, type_ in types.items()}
        table = pa.table(columns | {"row": range(len(rows), len(rows) + len(new))})
        write_deltalake(location, table, mode="append", partition_by=["p"], configuration=configuration)
        rows += new
        if step == 7 and stats != "commits":
            DeltaTable(location).create_checkpoint()
    snapshot = open_delta(storage, location)
    held = {path: [rows[n] for n in pq.ParquetFile(path).read(["row"])["row"].to_pylist()] for path in paths(snapshot)}
    assert sum(map(len, held.values())) == len(rows)

    simple = [leaf for name, type_ in types.items() for leaf in leaves(field(snapshot, name), POOLS[type_])]
    skipping = set()
    for predicate in simple + [rng.choice([And, Or])(tuple(rng.sample(simple, 2))) for _ in range(200)]:
        kept = paths(snapshot, predicate)
        assert not any(passes(predicate, row) for path in held.keys() - kept for row in held[path]), predicate
        if snapshot.select(predicate).all_rows_pass:
            assert all(passes(predicate, row) for path in kept for row in held[path]), predicate
        if isinstance(predicate, In) and len(held) - len(kept) > 4:
            skipping.add(predicate.field.name)
    assert skipping >= {name for name, type_ in types.items() if type_ not in (pa.binary(), pa.bool_())}


def one_file(storage, log, type_, low, high, nulls=0):
    stats = {"numRecords": 2, "minValues": {"c": low}, "maxValues": {"c": high}, "nullCount": {"c": nulls}}
    log.commit(*header(column("c", type_)), add("a", stats=stats))
    snapshot = open_delta(storage, log.location)
    return snapshot, field(snapshot, "c")


def micros(text):
    return (dt.datetime.fromisoformat(text + "Z") - dt.datetime(1970, 1, 1, tzinfo=dt.UTC)) // dt.timedelta(0, 0, 1)


@pytest.mark.parametrize(
    ("type_", "logged", "held", "absent"),
    [
        ("timestamp", "2025-01-01T02:00:00.000-08:00", micros("2025-01-01 10:00:00.000999"), MICROS),
        ("timestamp", "1950-01-01T00:00:00.000-00:44", micros("1950-01-01 00:44:30"), 0),
        ("timestamp_ntz", "2024-09-09", micros("2024-09-09 00:00:00"), MICROS),
        ("double", 3.4, float(np.float32(3.4)), 3.5),
        ("decimal(20,5)", 67.89, 6_789_000, 6_789_001),
        ("decimal(4,1)", 1, 10, 11),
        ("decimal(38,0)", 1.2345678901234568e26, 123456789012345678901234561, 10**26),
        ("string", "abc", b"abc and the rest", b"abd"),
        ("long", 2**53 + 1, 2**53 + 1, 2**53),
    ],
)
def test_rounded_and_cut_values_keep_their_file(storage, log, type_, logged, held, absent):
    snapshot, c = one_file(storage, log, type_, logged, logged)
    assert (names(snapshot, In(c, (held,))), names(snapshot, In(c, (absent,)))) == (["a"], [])


@pytest.mark.parametrize(
    ("type_", "low", "high", "held"),
    [
        ("string", "a", "ab\ufffd", "ab😀".encode()),
        ("string", "a", "ab?\ufffd", "ab😀".encode()),
        ("string", "a", "ab\x7f", "abé".encode()),
        ("double", 1.0, "NaN", 5.0),
        ("double", "NaN", 1.0, 5.0),
        ("double", math.nan, math.nan, 5.0),
        ("decimal(38,0)", 0, 2**63 - 1, 2**70),
        ("long", 9, 1, 5),
        ("long", "1", {"x": 2}, 5),
        ("long", 0, 2**70, 5),
        ("date", "2025-13-45", "soon", 5),
        ("date", "1000-01-01", "1000-01-01", -354_280),
        ("timestamp", "2025-01-01 00:00:00", "2025-01-01 00:00:00", micros("2025-01-01 08:00:00")),
    ],
)
def test_doubtful_statistics_keep_their_file(storage, log, type_, low, high, held):
    snapshot, c = one_file(storage, log, type_, low, high)
    assert names(snapshot, In(c, (held,))) == ["a"]


def test_a_float_column_may_always_hold_nan(storage, log):
    snapshot, c = one_file(storage, log, "double", 1.0, 2.0)
    assert names(snapshot, Range(c, low=100.0)) == ["a"]
    assert not snapshot.select(Range(c, high=100.0)).all_rows_pass


def test_null_counts_under_deletion_vectors_and_when_absent(storage, log):
    def file(name, nulls):
        stats = {"numRecords": 3, "tightBounds": False, "nullCount": {"id": nulls}}
        return add(name, stats=stats, vector=inline_vector([0]))

    log.commit(*header(), file("all", 3), file("none", 0), file("some", 2), file("untold", None), add("bare"))
    snapshot = open_delta(storage, log.location)
    assert names(snapshot, IsNull(field(snapshot, "id"))) == ["all", "bare", "some", "untold"]
    assert names(snapshot, NotNull(field(snapshot, "id"))) == ["bare", "none", "some", "untold"]


def test_nested_statistics_are_found_by_physical_name_in_either_form(storage, log):
    def stats(value):
        return {"numRecords": 1} | {side: {"x": {"y.z": value}, "s": {"v": 9}} for side in ("minValues", "maxValues")}

    bounds = pa.struct({"x": pa.struct({"y.z": pa.int32()})})  # from before the column was widened
    parsed = pa.struct({"numRecords": pa.int64(), "minValues": bounds, "maxValues": bounds})
    head = header(column("s", struct_of(column("v", "long", "y.z", 2)), "x", 1), mapping="name")
    log.commit()
    adds = [add("a", stats_parsed=stats(1)), add("b", stats=stats(2)), add("unknown")]
    log.write(log.file(0, "checkpoint.parquet"), head + adds, parsed)
    log.commit(add("c", stats=stats(3)))
    snapshot = open_delta(storage, log.location)
    (v,) = field(snapshot, "s").type.fields
    assert [names(snapshot, In(v, (value,))) for value in (1, 2, 3)] == [[name, "unknown"] for name in "abc"]
    assert snapshot.select(ALWAYS).groups[0].rows.tolist() == [1, 1, -1, 1]
