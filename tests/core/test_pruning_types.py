"""Pruning on variants, shapes, nanosecond timestamps and the fields of structs."""

import random
import struct
from datetime import date
from decimal import Decimal
from itertools import cycle, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import shapely
from deltalake import write_deltalake
from pyiceberg.transforms import BucketTransform
from pyiceberg.types import LongType

from tests.support.iceberg_tables import Deleter, in_every_mode, register
from tests.support.v3_tables import JSON_NULL, Table, stored_variant, struct_type, variant_bounds, variant_type, with_id

ID = with_id("id", pa.int32(), 1)
OPERATORS = ["=", "<>", "<", "<=", ">", ">="]
LONGITUDES = [-180, -179, -170, -40, 0, 100, 170, 179, 180]
NAN = float("nan")


def store(db, folder, type_, files, describe, partition=None, deletes=False):
    """`describe` gives a file's Arrow type, cells, bounds and partition value. An older file lacks the column."""
    table, paths = Table(folder / "t", [(1, "id", "int"), (2, "v", type_)], partition and (2, partition)), []
    for number, values in enumerate(files):
        arrow_type, cells, bounds, key = describe(values)
        rows = list(enumerate(cells, 10 * number))
        paths.append(
            table.add([ID, with_id("v", arrow_type, 2)], rows, {2: values.count(None)}, bounds and {2: bounds}, key)
        )
    if deletes:
        table.add([ID], [(-1,)])
    location = table.commit()
    register(db, Deleter(location).vectors({paths[0]: [0], paths[-1]: [0]}) if deletes and not partition else location)


def check(db, generator, leaf, rounds=25):
    """Returns how many of the conditions skipped a file."""

    def condition(depth=0):
        if depth < 2 and generator.random() < 0.3:
            form = generator.choice(["({} AND {})", "({} OR {})", "NOT ({} OR {})", "NOT ({} AND {})"])
            return form.format(condition(depth + 1), condition(depth + 1))
        return generator.choice(["{}", "{}", "{}", "NOT ({})"]).format(leaf())

    db.sql(f"CALL system.warm('t'); SET timezone = '{generator.choice(['UTC', 'UTC', 'Asia/Tokyo', 'America/Adak'])}'")
    skipping = 0
    for where in (condition() for _ in range(rounds)):
        # No accelerator sees a condition in the select list.
        db.sql("SET hot_tier = off")
        expected = [(id_,) for id_, passes in db.sql(f"SELECT id, {where} FROM t ORDER BY id").fetchall() if passes]
        for hot in ("off", "on"):
            result = db.sql(f"SET hot_tier = {hot}; SELECT id FROM t WHERE {where} ORDER BY id")
            assert result.fetchall() == expected, where
        skipping += result.profile["files_read"] < result.profile["files_total"]
        assert db.sql(f"SELECT count(*) FROM t WHERE {where}").fetchall() == [(len(expected),)], where
    return skipping


def comparison(generator, subject, constants):
    a, b, operator = generator.choice(constants), generator.choice(constants), generator.choice(OPERATORS)
    forms = [f"{subject} {operator} {a}"] * 3 + [f"{a} {operator} {subject}", f"{subject} BETWEEN {a} AND {b}"]
    return generator.choice([*forms, f"{subject} IN ({a}, {b})", f"{subject} IS NULL"])


def found(db, where):
    result = db.sql(f"SELECT id FROM t WHERE {where} ORDER BY id")
    return [id_ for (id_,) in result.fetchall()], result.profile["files_read"]


def variant_file(values):
    shredded = {"a": pa.int64()} if len(values) % 2 else {}
    cells = [stored_variant(value, **shredded) for value in values]
    return variant_type(**shredded), cells, variant_bounds(values), None


NUMBERS = [[-3, 2, 3, 5], [Decimal(text) for text in ("-2.5", "2.49", "2.5", "3.0")], [-2.5, 0.1, 2.5, 3.5], [3, 3.0]]
ANYTHING = [*NUMBERS, ["10", "3", "x", "["], [["x"], ["y", "z"]], [[3], [5]], [True], [NAN, 0.1], [date(2024, 2, 1)]]


@pytest.mark.parametrize("seed", range(3))
def test_random_conditions_on_variants(db, tmp_path, seed):
    generator = random.Random(seed)

    def file():
        numbers, anything = (
            [*generator.sample(pool, 1 + (len(pool) > 1)), None] for pool in map(generator.choice, (NUMBERS, ANYTHING))
        )
        rows = [
            {"a": generator.choice(numbers), "o": {"k": generator.choice(anything)}}
            for _ in range(generator.randint(2, 3))
        ]
        return [*rows, generator.choice([None, JSON_NULL, {}, 7, rows[0]])]

    def leaf():
        numbers = ["-3", "-2", "2", "3", "4", "2.5", "2.49", "0.1::float8", "2.5::real", "NULL"]
        subject, constants = generator.choice(
            [
                *((subject, numbers) for subject in ("v.a", "v.o.k", "v.a::int", "v.a::numeric(3,1)", "v.a::real")),
                *((subject, numbers) for subject in ("(v ->> 'a')::numeric", "(v #>> '{a}')::float8")),
                *((f"try_variant_get(v, '$.o.k', '{type_}')", numbers) for type_ in ("int", "double", "decimal(3,0)")),
                *(
                    (subject, ["'x'", "'3'", "'y'", """'["x"]'""", "'true'"])
                    for subject in ("v.o.k", "(v -> 'o' ->> 'k')")
                ),
                ("v.o.k", ["true", "false"]),
                ("v.o.k", ["date '2024-02-01'", "timestamp '2024-02-01 01:00'", "timestamptz '2024-02-01 03:00Z'"]),
                ("v", numbers),
            ]
        )
        return comparison(generator, subject, constants)

    store(db, tmp_path, "variant", [file() for _ in range(8)], variant_file, deletes=True)
    assert check(db, generator, leaf) > 2


def test_variant_bounds_skip_files(db, tmp_path):
    files = [[{"a": a, "s": s, "on": date(2024, 1, a)}] for a, s in ((1, "x"), (5, "y"), (9, "z"))]
    store(db, tmp_path, "variant", files, variant_file)
    assert found(db, "(v ->> 'a')::int > 5") == ([20], 1)
    assert found(db, "v ->> 's' = 'x'") == ([0], 1)
    assert found(db, "v ->> 's' LIKE 'y%'") == ([10], 1)
    assert found(db, "v.a > 5") == ([20], 1)
    assert found(db, "v.a = 3") == ([], 0)
    assert found(db, "v.a IN (1, 9)") == ([0, 20], 2)
    assert found(db, "variant_get(v, '$.a', 'int') < 5") == ([0], 1)
    assert found(db, "v['on'] >= date '2024-01-05'") == ([10, 20], 2)


def shape_file(values):
    shapes = shapely.from_wkt(values)
    cells = shapely.to_wkb(shapes, flavor="iso").tolist()
    coordinates = shapely.get_coordinates(shapes, include_z=True)
    if np.isnan(coordinates[:, :2]).all(axis=0).any():
        return pa.binary(), cells, None, None
    corners = np.fmin.reduce(coordinates), np.fmax.reduce(coordinates)
    return pa.binary(), cells, [corner[: 2 if np.isnan(corner[2]) else 3].tobytes() for corner in corners], None


def place_file(values):
    """Of points. The box leaves out the widest gap between their longitudes."""
    _, cells, bounds, _ = shape_file(values)
    xs = np.unique(shapely.get_coordinates(shapely.from_wkt(values))[:, 0])
    if len(xs) > 1 and np.diff(xs).max() > 180:
        gap = np.diff(xs).argmax()
        bounds = [struct.pack("<d", x) + corner[8:] for x, corner in zip((xs[gap + 1], xs[gap]), bounds, strict=True)]
    return pa.binary(), cells, bounds, None


@pytest.mark.parametrize("seed", range(3))
def test_random_conditions_on_geometries(db, tmp_path, seed):
    generator = random.Random(seed)

    def shape():
        x, y, size = generator.randrange(6), generator.randrange(6), generator.randint(1, 3)
        box, line = shapely.box(x, y, x + size, y + size), shapely.LineString([(x, y + size), (x + size, y)])
        return generator.choice([f"POINT({x} {y})", f"POINT Z ({x} {y} 9)", box.wkt, box.wkt, line.wkt, "POINT EMPTY"])

    def leaf():
        a, b = generator.sample(["v", f"'{shape()}'::geometry"], 2)
        names = "Intersects Contains Within Covers CoveredBy Disjoint Touches Crosses Overlaps Equals".split()  # noqa: SIM905
        others = [f"{a} && {b}", f"ST_DWithin({a}, {b}, {generator.choice([0, 1, 1.5])})"] * 2
        return generator.choice([*(f"ST_{name}({a}, {b})" for name in names), *others, "v IS NULL"])

    files = [[shape(), generator.choice([shape(), None, "POINT(NaN 1)"])] for _ in range(8)]
    store(db, tmp_path, "geometry", files, shape_file, deletes=True)
    assert check(db, generator, leaf) > 2


@pytest.mark.parametrize("seed", range(3))
def test_random_conditions_on_geographies(db, tmp_path, seed):
    generator = random.Random(seed)

    def point():
        return f"{generator.choice(LONGITUDES)} {generator.choice([-90, -5, 0, 61, 62, 89])}"

    def leaf():
        shapes = [
            f"POINT({point()})",
            f"MULTIPOINT({point()}, {point()})",
            "LINESTRING(150 60, -150 60)",
            "POINT EMPTY",
        ]
        polygons = ["(160 -9, -160 -9, -160 60, 160 60, 160 -9)", "(0 -9, 120 -9, -120 -9, 0 -9)"]
        polygons.append("(0 40, 120 40, -120 40, 0 40), (0 89.5, 120 89.5, -120 89.5, 0 89.5)")
        polygon = f"POLYGON({generator.choice(polygons)})"
        a, b = generator.sample(["v", f"'{generator.choice([*shapes, polygon])}'::geography"], 2)
        near = f"ST_DWithin({a}, {b}, {generator.choice([0, 120e3, 1200e3, 2e7])})"
        return generator.choice(
            [near, near, f"ST_Intersects({a}, {b})", f"ST_Disjoint({a}, {b})", f"ST_Within(v, '{polygon}')"]
        )

    files = [[f"POINT({point()})", generator.choice([f"POINT({point()})"] * 3 + [None])] for _ in range(9)]
    store(db, tmp_path, "geography", files, place_file, deletes=True)
    assert check(db, generator, leaf) > 2


def test_boxes_skip_files_on_both_sides_of_the_antimeridian(db, tmp_path):
    files = [["POINT(175 0)", "POINT(-175 0)"], ["POINT(-10 0)", "POINT(10 0)"], ["POINT(-180 50)"], ["POINT(-165 0)"]]
    store(db, tmp_path, "geography", files, place_file)
    assert found(db, "ST_Intersects(v, ST_MakeEnvelope(-176, -1, -174, 1))") == ([1], 1)
    assert found(db, "ST_Intersects(v, ST_MakeEnvelope(-20, -1, 0, 1))") == ([10], 1)
    assert found(db, "ST_Covers(ST_MakeEnvelope(170, -1, -160, 1), v)") == ([0, 1, 30], 2)
    assert found(db, "ST_DWithin(v, ST_Point(179.9, 50), 10000)") == ([20], 1)


@pytest.mark.parametrize("extra", [(), (1.0,), (NAN, 1.0)])
def test_boxes_skip_files_whatever_follows_x_and_y(db, tmp_path, extra):
    def describe(values):
        type_, cells, bounds, _ = shape_file(values)
        return type_, cells, [corner + np.array(extra).tobytes() for corner in bounds], None

    store(db, tmp_path, "geometry", [["POINT(1 1)"], ["POINT(5 1)"], ["POINT(1 5)"]], describe)
    for where in ("v && ST_MakeEnvelope(0, 0, 1, 1)", "NOT ST_Disjoint(v, ST_Buffer(ST_Point(0, 0), 2))"):
        assert found(db, where) == ([0], 1)


TIMES = ["1969-12-31 23:59:59.999999999", "1970-01-01 00:00:00", "2024-01-31 23:59:59.999999501"]
TIMES += ["2024-02-01 00:00:00", "2024-02-01 00:00:00.000000001", "2024-02-01 00:00:00.000001", "2024-02-01 09:30:00"]
NANOS = [int(np.datetime64(text, "ns").astype(np.int64)) for text in TIMES]
TRANSFORMS = {
    None: lambda nanos: None,
    "identity": lambda nanos: nanos,
    "bucket[3]": lambda nanos: BucketTransform(3).transform(LongType())(nanos // 1000),
    "month": lambda nanos: int(np.datetime64(nanos, "ns").astype("datetime64[M]").astype(np.int64)),
    "day": lambda nanos: nanos // (86_400 * 10**9),
    "hour": lambda nanos: nanos // (3_600 * 10**9),
}


def nanosecond_file(zone, transform):
    def describe(values):
        known = [value for value in values if value is not None]
        bounds = [struct.pack("<q", end(known)) for end in (min, max)] if known and not transform else None
        return pa.timestamp("ns", zone), values, bounds, TRANSFORMS[transform](known[0]) if known else None

    return describe


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(("type_", "zone"), [("timestamp_ns", None), ("timestamptz_ns", "UTC")])
def test_random_conditions_on_nanoseconds(db, tmp_path, type_, zone, transform):
    generator = random.Random(f"{type_} {transform}")
    constants = [f"'{text}'{cast}" for text in TIMES for cast in ("", f"::{type_}", "::timestamp", "::timestamptz")]
    constants += ["date '2024-02-01'", "date '1970-01-01'", "timestamp '9999-01-01'", "timestamp 'infinity'"] * 2
    files = (
        [[value] for value in (*NANOS, None)] if transform else [generator.sample([*NANOS, None], 2) for _ in range(7)]
    )
    store(db, tmp_path, type_, files, nanosecond_file(zone, transform), transform, deletes=True)
    subjects = ["v", "v", "v", "v::date", "v::timestamp"]
    check(db, generator, lambda: comparison(generator, generator.choice(subjects), constants), rounds=15)
    if transform:
        db.sql("SET timezone = 'UTC'")
        for number, text in enumerate(TIMES):
            ids, files_read = found(db, f"v = '{text}'")
            assert ids == [10 * number] and files_read < len(TIMES)


def test_bounds_from_before_a_date_became_nanoseconds(db, tmp_path):
    def describe(days):
        return pa.date32(), days, [struct.pack("<i", day) for day in days] * 2, None

    store(db, tmp_path, "timestamp_ns", [[0], [1], [2]], describe)
    assert found(db, "v > '1970-01-02'") == ([20], 1)
    assert found(db, "v < '1970-01-02 00:00:00.000000001'") == ([0, 10], 2)


def test_the_hot_tier_keeps_values_exactly_when_it_shreds_them(db, tmp_path):
    """DuckDB takes variants and shapes apart from 30,000 rows on."""
    scalars = [
        1,
        Decimal("1.50"),
        Decimal("1.5"),
        Decimal("9" * 38),
        -0.0,
        NAN,
        "1",
        b"1",
        date(1, 1, 1),
        None,
        [None],
        {},
    ]
    variants = [stored_variant({"a": value, "A": Decimal("0.10")}) for value in scalars]
    shapes = shapely.to_wkb(shapely.from_wkt(["POINT Z (0.1 -0 1e300)", "POINT Z EMPTY", None]), flavor="iso").tolist()
    columns = {"variant": variant_type(), "geometry": pa.binary(), "timestamptz_ns": pa.timestamp("ns", "UTC")}
    table = Table(tmp_path / "t", [(id_, f"c{id_}", type_) for id_, type_ in enumerate(columns, 1)])
    rows = list(islice(zip(cycle(variants), cycle(shapes), cycle(NANOS[:4])), 36000))
    table.add([with_id(f"c{id_}", type_, id_) for id_, type_ in enumerate(columns.values(), 1)], rows)
    register(db, table.commit())
    sql = "SELECT DISTINCT c1::text, typeof(c1.a), c2::bytea, c3::text FROM t ORDER BY 1, 2"
    assert len(in_every_mode(db, sql)) == len(scalars)
    assert db.sql(sql).profile["hot_segments"] == 1


@pytest.fixture(params=["iceberg", "delta"])
def structs(request, db, tmp_path):
    numbers = pa.struct([with_id("n", pa.int64(), 4), with_id("f", pa.float64(), 5)])
    type_ = pa.struct([with_id("a", numbers, 3), with_id("t", pa.string(), 6)])
    files = [
        [{"a": {"n": 1, "f": 1.0}, "t": "a"}, {"a": {"n": 2, "f": NAN}, "t": "b"}],
        [{"a": {"n": 5, "f": 2.0}, "t": "c"}, {"a": None, "t": "c"}, None],
        [{"a": {"n": 9, "f": None}, "t": None}],
        [None],
    ]
    parts = [pa.table({"id": range(10 * n, 10 * n + len(v)), "s": pa.array(v, type_)}) for n, v in enumerate(files)]
    if request.param == "delta":
        for part in parts:
            write_deltalake(tmp_path / "t", part, mode="append")
        register(db, tmp_path / "t")
    else:
        inner = struct_type((4, "n", "long"), (5, "f", "double"))
        table = Table(tmp_path / "t", [(1, "id", "int"), (2, "s", struct_type((3, "a", inner), (6, "t", "string")))])
        for part in parts:
            n, f = (pc.struct_field(part["s"], ["a", name]).drop_null().to_pylist() for name in "nf")
            t = pc.struct_field(part["s"], "t").drop_null().to_pylist()
            known = {4: (n, struct.Struct("<q").pack), 5: (f[:1], struct.Struct("<d").pack), 6: (t, str.encode)}
            bounds = {id_: (pack(min(v)), pack(max(v))) for id_, (v, pack) in known.items() if v}
            # As Java counts a float's NULLs: without the rows whose struct is NULL.
            nulls = {4: len(part) - len(n), 5: int(n == [9]), 6: len(part) - len(t)}
            table.add([ID, with_id("s", type_, 2)], [tuple(row.values()) for row in part.to_pylist()], nulls, bounds)
        register(db, table.commit())
    return db


def test_the_fields_of_structs(structs):
    assert found(structs, "s.a.n > 5") == ([20], 1)
    assert found(structs, "(s).t = 'c' OR s.a.n < 2") == ([0, 10, 11], 2)
    assert in_every_mode(structs, "SELECT count(*) FROM t WHERE s.a.n = 5") == [(1,)]
    generator = random.Random(1)
    subjects = [("s.a.n", ["1", "5", "8.5"]), ("s.a.f", ["1", "2", "'NaN'"]), ("s.t", ["'a'", "'c'"])]
    assert check(structs, generator, lambda: comparison(generator, *generator.choice(subjects))) > 2
