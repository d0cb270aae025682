"""How two geometries relate in the plane. DuckDB compares their boxes, and GEOS the pairs that are left."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from frazil.errors import Error, State
from frazil.sql.bound import Expr, constant, once, sql
from frazil.sql.library.definitions import Call, builds
from frazil.sql.library.geometry.reference_systems import require_comparable
from frazil.sql.library.geometry.shapes import distinct_shapes, floats, nulls_of, on_batches, refusals, shapely
from frazil.sql.types import BOOLEAN, Type

# Shapely's name for each test that shapes pass only if they meet, and for the same test with the two swapped.
MEETING = {
    "st_intersects": ("intersects", "intersects"),
    "st_contains": ("contains", "within"),
    "st_within": ("within", "contains"),
    "st_covers": ("covers", "covered_by"),
    "st_coveredby": ("covered_by", "covers"),
    "st_touches": ("touches", "touches"),
    "st_crosses": ("crosses", "crosses"),
    "st_overlaps": ("overlaps", "overlaps"),
}
_TESTS = MEETING | {"st_equals": ("equals", "equals"), "st_dwithin": ("dwithin", "dwithin")}
# DuckDB takes a NaN for any number, so a shape that has one meets these lines. A file's box leaves it out.
_FAR_AWAY = ("LINESTRING(1e308 -1e308, 1e308 1e308)", "LINESTRING(-1e308 1e308, 1e308 1e308)")
_NO_NAN = " AND ".join(f"NOT (${side} && CAST('{line}' AS GEOMETRY))" for side in (1, 2) for line in _FAR_AWAY)


@builds("&&(geometry, geometry) -> bool")
def boxes_meet(call: Call, a: Expr, b: Expr) -> Expr:
    require_comparable(a, b)
    return sql(f"$1 && $2 AND {_NO_NAN}", BOOLEAN, a, b, cast=False)


@builds("\n".join(f"{name}(geometry, geometry) -> bool" for name in MEETING))
def meeting(call: Call, first: Expr, second: Expr) -> Expr:
    def tested(a: Expr, b: Expr) -> Expr:
        exact = on_batches(relate, BOOLEAN, constant(call.name), a, b)
        return sql("$1 AND $2", BOOLEAN, boxes_meet(call, a, b), exact, cast=False)

    return once([first, second], tested)


@builds("st_equals(geometry, geometry) -> bool\nst_dwithin(geometry, geometry, float8) -> bool")
def related(call: Call, a: Expr, b: Expr, *distance: Expr) -> Expr:
    require_comparable(a, b)
    return on_batches(relate, BOOLEAN, constant(call.name), a, b, *distance)


@builds("st_disjoint(geometry, geometry) -> bool\nst_disjoint(geography, geography) -> bool")
def disjoint(call: Call, a: Expr, b: Expr) -> Expr:
    return sql("NOT $1", BOOLEAN, call.function("st_intersects", a, b), cast=False)


def relate(_: Sequence[Type], names: pa.Array, first: pa.Array, second: pa.Array, *distance: pa.Array) -> pa.Array:
    sides = [distinct_shapes(first), distinct_shapes(second)]
    # GEOS can index the first shape of a test, which pays for the side that repeats.
    is_swapped = len(sides[1][0]) < len(sides[0][0])
    (a, rows_of_a), (b, rows_of_b) = sides[::-1] if is_swapped else sides
    with refusals():
        for shapes in (a, b):
            # GEOS fails on a NaN, and on the distance to an empty shape. None passes no test.
            coordinates, owners = shapely().get_coordinates(shapes, return_index=True)
            shapes[owners[np.isnan(coordinates).any(axis=1)]] = None
            shapes[shapely().is_empty(shapes) & bool(distance)] = None
        if len(a) * 8 < len(rows_of_a):
            shapely().prepare(a)
        test = getattr(shapely(), _TESTS[names[0].as_py()][is_swapped])
        passed = test(a[rows_of_a], b[rows_of_b], *map(distances, distance))
    return pa.array(passed, mask=nulls_of(first, second, *distance))


def distances(array: pa.Array) -> np.ndarray:
    if ((values := floats(array)) < 0).any():
        raise Error(State.INVALID_PARAMETER_VALUE, "the distance in ST_DWithin can't be negative")
    return values
