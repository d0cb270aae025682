"""Geometry and geography. The tables of answers were checked against PostGIS 3.6, but for areas on the sphere."""

import math
import sys

import pytest

from frazil import Error
from tests.support.errors import fails
from tests.support.iceberg_tables import register
from tests.support.v3_tables import Table

SQUARE = "POLYGON((0 0, 4 0, 4 4, 0 4, 0 0))"
OVER_THE_ANTIMERIDIAN = "POLYGON((170 -10, -170 -10, -170 10, 170 10, 170 -10))"
ARCTIC = "POLYGON((0 80, 120 80, -120 80, 0 80))"
RADIUS = 6_371_008.771415
DEGREE = RADIUS * math.pi / 180


def answers(db, expression, type_, *shapes):
    """With the shapes, `a` and `b`, as constants and as columns."""
    constants = [f"'{shape}'::{type_}" for shape in shapes]
    folded = db.sql("SELECT " + expression.format(*constants)).fetchall()
    names = "ab"[: len(shapes)]
    rows = f"({', '.join(constants)}), ({', '.join(['NULL'] * len(shapes))})"
    computed = db.sql(f"SELECT {expression.format(*names)} FROM (VALUES {rows}) t({', '.join(names)})").fetchall()
    assert computed == [*folded, (None,)]
    return folded[0][0]


@pytest.mark.parametrize(
    ("expression", "shape", "expected"),
    [
        ("ST_AsText({})", "POINT(1 2 3)", "POINT Z (1 2 3)"),
        ("{}::bytea::geometry", "POINT M (1 2 3)", "POINT M (1 2 3)"),
        ("ST_GeomFromGeoJSON(ST_AsGeoJSON({}))", "LINESTRING(1 2, 3 4.5)", "LINESTRING (1 2, 3 4.5)"),
        ("ST_AsBinary({})", "POINT(1 2)", bytes.fromhex("0101000000000000000000f03f0000000000000040")),
        ("{}", "0020000001000010E63FF00000000000004000000000000000", "POINT (1 2)"),
        ("ST_X({0}) + ST_Y({0}) * 10 + ST_Z({0}) * 100 + ST_M({0}) * 1000", "POINT ZM (1 2 3 4)", 4321),
        ("ST_Z({})", "POINT(1 2)", None),
        ("ST_X({})", "POINT EMPTY", None),
        ("ST_XMax({0}) - ST_YMin({0})", "LINESTRING(1 2, 7 9)", 5),
        ("ST_XMin({})", "LINESTRING EMPTY", None),
        ("ST_GeometryType({})", "MULTIPOLYGON Z EMPTY", "ST_MultiPolygon"),
        ("GeometryType({})", "POINT M (1 2 3)", "POINTM"),
        ("ST_IsEmpty({})", "GEOMETRYCOLLECTION(POINT EMPTY)", True),
        ("ST_NPoints({})", SQUARE, 5),
        ("ST_Area({})", SQUARE, 16),
        ("ST_Length({})", f"GEOMETRYCOLLECTION({SQUARE}, MULTILINESTRING((0 0, 3 4)))", 5),
        ("ST_Perimeter({})", SQUARE, 16),
        ("ST_Centroid({})", SQUARE, "POINT (2 2)"),
        ("ST_Envelope({})", "LINESTRING(1 2, 7 9)", "POLYGON ((1 2, 1 9, 7 9, 7 2, 1 2))"),
        ("ST_Envelope({})", "LINESTRING(1 2, 1 9, 1 4)", "LINESTRING (1 2, 1 9)"),
        ("ST_NPoints(ST_Buffer({}, 1))", "POINT(0 0)", 33),
        ("ST_MakeLine({}, ST_Point(5, 6))", "LINESTRING(1 2, 3 4)", "LINESTRING (1 2, 3 4, 5 6)"),
        ("ST_MakeEnvelope(0, 1, ST_X({}), 3)", "POINT(2 0)", "POLYGON ((0 1, 0 3, 2 3, 2 1, 0 1))"),
        ("ST_MakePoint(1, 2, ST_X({}))", "POINT(3 0)", "POINT Z (1 2 3)"),
        ("ST_SRID({})", "SRID=3857;POINT(1 2)", 3857),
        ("ST_SRID(ST_Centroid(ST_SetSRID({}, 27700)))", "POINT(1 2)", 27700),
        ("ST_Distance({}, 'POINT(7 8)')", SQUARE, 5),
        ("ST_Distance({}, 'POINT EMPTY')", SQUARE, None),
        ("ST_DWithin({}, 'POINT(7 8)', 5)", SQUARE, True),
    ],
)
def test_geometry(db, expression, shape, expected):
    assert answers(db, expression, "geometry", shape) == expected


@pytest.mark.parametrize(
    ("other", "true_ones"),
    [
        ("POINT(1 1)", "Intersects Contains Covers"),
        ("POINT(0 1)", "Intersects Covers Touches"),
        ("POINT(5 1)", "Disjoint"),
        ("POINT EMPTY", "Disjoint"),
        ("LINESTRING(3 6, 6 3)", "Disjoint"),
        ("LINESTRING(1 1, 9 9)", "Intersects Crosses"),
        ("POLYGON((2 2, 6 2, 6 6, 2 2))", "Intersects Overlaps"),
        ("POLYGON((-1 -1, 20 -1, -1 20, -1 -1))", "Intersects Within CoveredBy"),
        ("POLYGON((4 4, 4 0, 0 0, 0 4, 4 4))", "Intersects Contains Within Covers CoveredBy Equals"),
    ],
)
def test_relations_in_the_plane(db, other, true_ones):
    names = "Intersects Contains Within Covers CoveredBy Disjoint Touches Crosses Overlaps Equals".split()  # noqa: SIM905
    assert [
        name for name in names if answers(db, f"ST_{name}({{}}, {{}})", "geometry", SQUARE, other)
    ] == true_ones.split()


@pytest.mark.parametrize(
    ("expression", "shapes", "expected"),
    [
        ("ST_Distance({}, {})", ["POINT(179.5 0)", "POINT(-179.5 0)"], DEGREE),
        ("ST_Distance({}, {})", ["POINT(0 89)", "POINT(180 89)"], 2 * DEGREE),
        ("ST_Distance({}, {})", ["POINT(180 3)", "LINESTRING(170 0, -170 0)"], 3 * DEGREE),
        (
            "ST_Distance({}, {})",
            ["LINESTRING(0 -1, 0 1)", "LINESTRING(170 0, -170 0)"],
            math.acos(math.cos(math.radians(1)) * math.cos(math.radians(170))) * RADIUS,
        ),
        ("ST_Distance({}, {})", ["LINESTRING(180 -1, 180 1)", "LINESTRING(170 0, -170 0)"], 0),
        ("ST_Length({})", ["LINESTRING(170 0, -170 0, -170 5)"], 25 * DEGREE),
        ("ST_Area({})", ["POLYGON((0 0, 0 90, 90 0, 0 0))"], math.pi / 2 * RADIUS**2),
        ("ST_Area({})", ["POLYGON((135 0, -135 0, 0 90, 135 0))"], math.pi / 2 * RADIUS**2),
        ("ST_Area({})", ["POLYGON((0 0, 0.00001 0, 0 0.00001, 0 0))"], (DEGREE * 1e-5) ** 2 / 2),
        ("ST_Intersects({}, {})", [OVER_THE_ANTIMERIDIAN, "POINT(-175 0)"], True),
        ("ST_Intersects({}, {})", [OVER_THE_ANTIMERIDIAN, "POINT(0 0)"], False),
        ("ST_Intersects({}, {})", [OVER_THE_ANTIMERIDIAN, "POINT(180 10.1)"], True),  # the edge bulges
        ("ST_Intersects({}, {})", ["POINT(180 1)", "POINT(-180 1)"], True),
        ("ST_Intersects({}, {})", [ARCTIC, "POINT EMPTY"], False),
        ("ST_Intersects({}, ST_MakeEnvelope(170, -10, -170, 10))", ["POINT(179 0)"], True),
        ("ST_Covers({}, {})", [ARCTIC, "POINT(33 90)"], True),
        ("ST_Covers({}, {})", [ARCTIC, "POINT(60 81)"], False),
        ("ST_Covers({}, {})", [OVER_THE_ANTIMERIDIAN, "POINT(170 0)"], True),
        ("ST_Contains({}, {})", [OVER_THE_ANTIMERIDIAN, "POINT(170 0)"], False),
        ("ST_Within({}, {})", ["LINESTRING(175 0, -175 1)", OVER_THE_ANTIMERIDIAN], True),
        ("ST_DWithin({}, {}, 111196)", ["POINT(179.5 0)", "POINT(-179.5 0)"], True),
        ("ST_DWithin({}, {}, 111195)", ["POINT(179.5 0)", "POINT(-179.5 0)"], False),
    ],
)
def test_geography(db, expression, shapes, expected):
    assert answers(db, expression, "geography", *shapes) == pytest.approx(expected, rel=1e-9)


def test_a_shape_with_a_nan_meets_nothing(db):
    for test in ("{} && {}", "ST_Intersects({}, {})", "ST_DWithin({}, {}, 9)"):
        assert answers(db, test, "geometry", SQUARE, "LINESTRING(NaN 1, 2 1, 3 1)") is False


def test_a_line_from_rows(db):
    sql = "SELECT ST_MakeLine(ST_Point(n, n * n) ORDER BY n DESC) FROM generate_series(1, 3) n"
    assert db.sql(sql).fetchall() == [("LINESTRING (3 9, 2 4, 1 1)",)]


@pytest.mark.parametrize(
    ("expression", "sqlstate"),
    [
        ("'POINT(1)'::geometry", "22P02"),
        ("'POLYGON((0 0, 1 1, 2 0))'::geometry", "22P02"),
        (r"ST_GeomFromWKB('\x0102000000ffffff7f')", "22P02"),
        ("ST_GeomFromText(repeat('GEOMETRYCOLLECTION(', 100000))", "54001"),
        ("repeat('010700000001000000', 100000)::geometry", "54001"),
        ("ST_X('LINESTRING(0 0, 1 1)')", "22023"),
        ("'POINT(0 91)'::geography", "22023"),
        ("ST_Intersects(ST_Point(1, 2, 3857), ST_Point(1, 2))", "22023"),
        ("ST_DWithin(ST_Point(1, 2), ST_Point(1, 2), -1)", "22023"),
        ("ST_Length('LINESTRING(0 0, 180 0)'::geography)", "22023"),
        ("ST_Point(1, 2, 3857)::geography", "0A000"),
        ("ST_SetSRID(ST_Point(1, 2), (random() * 9)::int)", "0A000"),
        ("ST_Buffer('POINT(0 0)'::geography, 1)", "0A000"),
        ("'POINT(0 0)'::geography && 'POINT(0 0)'", "0A000"),
        ("ST_Distance('POINT(0 0)'::geography, 'POINT(0 1)', true)", "0A000"),
        (f"ST_Covers('{SQUARE}'::geography, '{SQUARE}')", "0A000"),
        (f"ST_Intersects(ST_Point(random(), 0), 'MULTIPOINT({', '.join(['1 1'] * 13000)})')", "54000"),
    ],
    ids=lambda text: text[:60],
)
def test_refusals(db, expression, sqlstate):
    with fails(sqlstate):
        db.sql(f"SELECT {expression}").fetchall()


def test_a_column_has_the_reference_system_of_its_type(db, tmp_path):
    types = ["geometry(srid:3857)", "geometry(projjson:local)", "geography(OGC:CRS84, karney)", "geography(EPSG:4326)"]
    table = Table(tmp_path / "t", [(id_, "abcd"[id_ - 1], type_) for id_, type_ in enumerate(types, 1)])
    register(db, table.commit())
    assert db.sql("SELECT ST_Within(a, ST_Point(0, 0, 3857)), b && b, ST_Area(d) FROM t").fetchall() == []
    for refused in ("a && ST_Point(0, 0)", "a && b", "a::geography", "ST_SRID(b)", "ST_Length(c)"):
        with pytest.raises(Error, match=r"SRID|not supported"):
            db.sql(f"SELECT {refused} FROM t")


def test_without_shapely_the_error_names_the_extra(db, monkeypatch):
    monkeypatch.setitem(sys.modules, "shapely", None)
    assert db.sql("SELECT ST_Point(1, 2) && ST_MakeEnvelope(0, 0, 3, 3)").fetchall() == [(True,)]
    with fails("0A000", "frazil[geo]"):
        db.sql("SELECT ST_Area(ST_Point(1, 2))").fetchall()
