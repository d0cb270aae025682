"""The properties of one shape, and the shapes that follow from it in the plane."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from frazil.errors import State
from frazil.sql.bound import Expr, constant, failure
from frazil.sql.library.definitions import Call, builds, define
from frazil.sql.library.geometry.reference_systems import require_comparable
from frazil.sql.library.geometry.shapes import (
    Shapes,
    both,
    floats,
    nulls_of,
    on_batches,
    parsed,
    refusals,
    serialized,
    shapely,
)
from frazil.sql.types import Type

_TYPE_NAMES = ("Point", "LineString", "Polygon", "MultiPoint", "MultiLineString", "MultiPolygon", "GeometryCollection")
# DuckDB's WKB is little-endian, and the code after its first byte counts the types, plus 1000 for Z and 2000 for M.
_CODE = "CAST('0x' || hex(ST_AsWKB($1)[3:3] || ST_AsWKB($1)[2:2]) AS INTEGER)"
_NAME = f"{list(_TYPE_NAMES)}[{_CODE} % 1000]"

define(both("st_geometrytype(shape) -> text"), f"'ST_' || {_NAME}")
define(both("geometrytype(shape) -> text"), f"upper({_NAME}) || CASE WHEN {_CODE} // 1000 = 2 THEN 'M' ELSE '' END")
for _axis in "xyzm":
    _refusal = failure(State.INVALID_PARAMETER_VALUE, f"the argument of ST_{_axis.upper()} must be a point")
    define(
        both(f"st_{_axis}(shape) -> float8"),
        f"CASE WHEN ST_AsWKB($1)[2:2] NOT IN ('\\x01', '\\xE9', '\\xD1', '\\xB9') THEN {_refusal}"
        f" ELSE vertex_extract($1, '{_axis}') END",
    )


def _parts(shapes: Shapes) -> tuple[Shapes, Any]:
    """With no collections left, and for each the index of its shape."""
    owners = np.arange(len(shapes))
    while (shapely().get_type_id(shapes) > 3).any():
        shapes, places = shapely().get_parts(shapes, return_index=True)
        owners = owners[places]
    return shapes, owners


def _of_parts(dimension: int) -> Callable[[Shapes], Any]:
    def length(shapes: Shapes) -> Any:
        parts, owners = _parts(shapes)
        lengths = np.where(shapely().get_dimensions(parts) == dimension, shapely().length(parts), 0)
        return np.bincount(owners, lengths, len(shapes)).astype(np.float64)

    return length


def _side(index: int) -> Callable[[Shapes], Any]:
    return lambda shapes: np.ma.masked_array(shapely().bounds(shapes)[:, index], shapely().is_empty(shapes))


def _envelopes(shapes: Shapes) -> Shapes:
    """As in PostGIS, a box with no area is a point or a line."""
    library, found = shapely(), shapes.copy()
    west, south, east, north = library.bounds(shapes).T
    flat = (west == east).astype(int) + (south == north)
    ring = np.array([[west, south], [west, north], [east, north], [east, south], [west, south]]).transpose(2, 0, 1)
    for count, make, corners in (
        (0, library.polygons, ring),
        (1, library.linestrings, ring[:, [0, 2]]),
        (2, library.points, ring[:, 0]),
    ):
        chosen = (flat == count) & ~np.isnan(ring).any(axis=(1, 2))
        found[chosen] = make(corners[chosen])
    return found


# A text names a function of Shapely.
_COMPUTED: dict[str, str | Callable[..., Any]] = {
    both("st_isempty(shape) -> bool"): "is_empty",
    both("st_npoints(shape) -> int4"): "get_num_coordinates",
    "st_isvalid(geometry) -> bool": "is_valid",
    "st_area(geometry) -> float8": "area",
    "st_length(geometry) -> float8": _of_parts(1),
    "st_perimeter(geometry) -> float8": _of_parts(2),
    "st_xmin(geometry) -> float8": _side(0),
    "st_ymin(geometry) -> float8": _side(1),
    "st_xmax(geometry) -> float8": _side(2),
    "st_ymax(geometry) -> float8": _side(3),
    "st_centroid(geometry) -> same": "centroid",
    "st_envelope(geometry) -> same": _envelopes,
    "st_convexhull(geometry) -> same": "convex_hull",
    "st_force2d(geometry) -> same": "force_2d",
    "st_simplify(geometry, float8) -> same": lambda shapes, tolerance: shapely().simplify(shapes, tolerance, False),
    "st_buffer(geometry, float8) -> same": lambda shapes, radius: shapely().buffer(shapes, radius, quad_segs=8),
    "st_intersection(geometry, geometry) -> same": "intersection",
    "st_difference(geometry, geometry) -> same": "difference",
    "st_union(geometry, geometry) -> same": "union",
    "st_distance(geometry, geometry) -> float8": lambda a, b: np.ma.masked_invalid(shapely().distance(a, b)),
}
_BY_NAME = {signature.partition("(")[0]: function for signature, function in _COMPUTED.items()}


@builds("\n".join(_COMPUTED))
def computed(call: Call, *arguments: Expr) -> Expr:
    if len(shapes := [value for value in arguments if str(value.type) == "geometry"]) > 1:
        require_comparable(*shapes)
    return on_batches(compute, call.result, constant(call.name), *arguments)


def compute(_: Sequence[Type], names: pa.Array, *arrays: pa.Array) -> pa.Array:
    function = _BY_NAME[names[0].as_py()]
    arguments = [floats(array) if pa.types.is_floating(array.type) else parsed(array) for array in arrays]
    with refusals():
        values = (getattr(shapely(), function) if isinstance(function, str) else function)(*arguments)
    if values.dtype == object:
        return serialized(values)
    return pa.array(np.ma.getdata(values), mask=nulls_of(*arrays) | np.ma.getmaskarray(values))
