"""Measures and tests of geographies, on a sphere and in metres."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from frazil.errors import unsupported
from frazil.sql.bound import Constant, Expr, constant
from frazil.sql.library.definitions import Call, builds
from frazil.sql.library.geometry.planar import distances
from frazil.sql.library.geometry.reference_systems import require_comparable
from frazil.sql.library.geometry.shapes import Floats, distinct_shapes, nulls_of, on_batches, parsed, shapely
from frazil.sql.library.geometry.sphere import EARTH_RADIUS, TOLERANCE, Figure, angle, length, vectors
from frazil.sql.types import BOOLEAN, Type

_MEASURES: dict[str, Callable[[Figure], float]] = {
    "st_area": lambda figure: figure.area() * EARTH_RADIUS**2,
    "st_length": lambda figure: length(figure.lines) * EARTH_RADIUS,
    "st_perimeter": lambda figure: length(figure.rings) * EARTH_RADIUS,
}
_SPHEROID = "use_spheroid bool = false"


@builds("\n".join(f"{name}(geography, {_SPHEROID}) -> float8" for name in _MEASURES))
def measured(call: Call, shape: Expr, use_spheroid: Expr) -> Expr:
    _require_sphere(use_spheroid)
    require_comparable(shape)
    return on_batches(measure, call.result, constant(call.name), shape)


def measure(_: Sequence[Type], names: pa.Array, wkb: pa.Array) -> pa.Array:
    function = _MEASURES[names[0].as_py()]
    values = [None if shape is None else function(Figure(shape)) if shape else 0.0 for shape in parsed(wkb)]
    return pa.array(values, pa.float64())


@builds(f"st_distance(geography, geography, {_SPHEROID}) -> float8")
@builds(f"st_distancesphere(geography, geography, {_SPHEROID}) -> float8")
def distance(call: Call, a: Expr, b: Expr, use_spheroid: Expr) -> Expr:
    _require_sphere(use_spheroid)
    return on_batches(metres_between, call.result, *_comparable(a, b))


@builds(f"st_dwithin(geography, geography, float8, {_SPHEROID}) -> bool")
def within_distance(call: Call, a: Expr, b: Expr, metres: Expr, use_spheroid: Expr) -> Expr:
    _require_sphere(use_spheroid)
    return on_batches(are_near, BOOLEAN, *_comparable(a, b), metres)


@builds("st_intersects(geography, geography) -> bool")
def intersects(call: Call, a: Expr, b: Expr) -> Expr:
    return on_batches(are_near, BOOLEAN, *_comparable(a, b))


@builds("\n".join(f"st_{name}(geography, geography) -> bool" for name in ("covers", "coveredby", "contains", "within")))
def covers(call: Call, a: Expr, b: Expr) -> Expr:
    outer, inner = _comparable(*((a, b) if call.name in ("st_covers", "st_contains") else (b, a)))
    return on_batches(cover, BOOLEAN, outer, inner, constant("cover" not in call.name, BOOLEAN))


@builds(
    "\n".join(
        f"{name}(geography, geography) -> bool"
        for name in ("&&", "st_touches", "st_crosses", "st_overlaps", "st_equals")
    )
    + "\nst_buffer(geography, float8) -> same\nst_centroid(geography) -> same\nst_envelope(geography) -> same"
)
def only_planar(call: Call, *_: Expr) -> Expr:
    hint = "Use ST_Intersects or ST_DWithin, or cast to geometry for an answer in the plane."
    raise unsupported(f"{call.name} on a geography", hint)


def _require_sphere(use_spheroid: Expr) -> None:
    if not isinstance(use_spheroid, Constant) or use_spheroid.value is not False:
        raise unsupported("measuring on the spheroid", "Leave out use_spheroid, to measure on a sphere.")


def _comparable(*shapes: Expr) -> Sequence[Expr]:
    require_comparable(*shapes)
    return shapes


class _Side:
    """One argument of a test. Most rows are points, which need no Figure."""

    def __init__(self, wkb: pa.Array) -> None:
        shapes, self.places = distinct_shapes(wkb)
        present = ~(shapely().is_missing(shapes) | shapely().is_empty(shapes))
        points = np.where(present & (shapely().get_type_id(shapes) == 0), shapes, np.array(None))
        with np.errstate(invalid="ignore"):
            self.vectors = vectors(np.column_stack([shapely().get_x(points), shapely().get_y(points)]))[self.places]
        self.is_present, self.is_point = present[self.places], np.isfinite(self.vectors[:, 0])
        self.figure: Callable[[Any], Figure] = cache(lambda place: Figure(shapes[place]))

    def groups(self, chosen: np.ndarray) -> list[tuple[Figure, np.ndarray]]:
        """The chosen rows, by their shape."""
        places = np.unique(self.places[chosen])
        return [(self.figure(place), np.flatnonzero(chosen & (self.places == place))) for place in places]


def _angles(a: _Side, b: _Side, limits: Floats) -> Floats:
    """NaN where either is NULL or empty, and perhaps where the angle is beyond its limit."""
    found = angle(a.vectors, b.vectors)
    for shapes, points in ((a, b), (b, a)):
        for figure, rows in shapes.groups(shapes.is_present & ~shapes.is_point & points.is_point):
            near = rows[figure.may_be_within(points.vectors[rows], limits[rows])]
            found[near] = figure.distances(points.vectors[near])
    for row in np.flatnonzero(a.is_present & b.is_present & ~a.is_point & ~b.is_point):
        found[row] = a.figure(a.places[row]).distance(b.figure(b.places[row]))
    return np.where(found <= TOLERANCE, 0.0, found)


def metres_between(_: Sequence[Type], first: pa.Array, second: pa.Array) -> pa.Array:
    return pa.array(_angles(_Side(first), _Side(second), np.full(len(first), np.inf)) * EARTH_RADIUS, from_pandas=True)


def are_near(_: Sequence[Type], first: pa.Array, second: pa.Array, *metres: pa.Array) -> pa.Array:
    limits = distances(*metres) if metres else np.zeros(len(first))
    passed = _angles(_Side(first), _Side(second), limits / EARTH_RADIUS) * EARTH_RADIUS <= limits
    return pa.array(passed, mask=nulls_of(first, second, *metres))


def cover(_: Sequence[Type], first: pa.Array, second: pa.Array, needs_interior: pa.Array) -> pa.Array:
    outer, inner, is_strict = _Side(first), _Side(second), needs_interior[0].as_py()
    passed = np.zeros(len(first), bool)
    for figure, rows in outer.groups(outer.is_present & inner.is_present):
        points = rows[inner.is_point[rows]]
        points = points[figure.may_be_within(inner.vectors[points], 0.0)]
        covered, interior = _placed(figure, inner.vectors[points], is_strict)
        passed[points] = covered & interior
        for row in rows[~inner.is_point[rows]]:
            passed[row] = _covers(figure, inner.figure(inner.places[row]), is_strict)
    return pa.array(passed, mask=nulls_of(first, second))


def _placed(figure: Figure, points: Floats, is_strict: bool) -> tuple[np.ndarray, np.ndarray]:
    """Which points are covered, and which are far enough inside."""
    on_outline = figure.outline_distances(points) <= TOLERANCE
    if is_strict and figure.lines and len(figure.edges) and on_outline.any():
        raise unsupported("ST_Contains or ST_Within of a point on a geography's line", "Use ST_Covers.")
    return on_outline | figure.encloses(points), ~(on_outline & (is_strict and bool(figure.polygons)))


def _covers(outer: Figure, inner: Figure, is_strict: bool) -> bool:
    covered, interior = _placed(outer, inner.vertices, is_strict)
    if not covered.all() or not len(inner.edges):
        return bool(covered.all() and interior.any())
    gap = min(outer.outline_distances(inner.vertices).min(), inner.outline_distances(outer.vertices).min())
    if gap <= TOLERANCE:
        raise unsupported("testing whether a geography covers a line or polygon that touches its outline")
    return not outer.edges.crosses(inner.edges) and not inner.encloses(outer.vertices).any()
