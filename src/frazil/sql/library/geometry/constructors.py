"""Shapes from coordinates and from other shapes."""

import struct
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from frazil.errors import Error, State, unsupported
from frazil.sql.bound import Expr, each, number, sql
from frazil.sql.library.definitions import Call, Role, builds
from frazil.sql.library.geometry.reference_systems import DEFAULT_SRID, NO_SRID, require_comparable, type_of, with_srid
from frazil.sql.library.geometry.shapes import (
    both,
    floats,
    nulls_of,
    on_batches,
    parsed,
    refusals,
    retyped,
    serialized,
    shapely,
)
from frazil.sql.types import BINARY, Kind, ListType, Primitive, Type, list_of

_POINT_CODES = {2: 1, 3: 1001, 4: 3001}  # by the number of coordinates
_LINE_PARTS = (0, 1, 4)  # point, line and multipoint


@builds("""st_makepoint(float8, float8) -> geometry
    st_makepoint(float8, float8, float8) -> geometry
    st_makepoint(float8, float8, float8, float8) -> geometry""")
def make_point(call: Call, *coordinates: Expr) -> Expr:
    return on_batches(points, call.result, *coordinates)


@builds("st_point(float8, float8, srid int4 = 0) -> geometry")
def point(call: Call, x: Expr, y: Expr, srid: Expr) -> Expr:
    return on_batches(points, with_srid(Kind.GEOMETRY, srid), x, y)


@builds("st_makeenvelope(xmin float8, ymin float8, xmax float8, ymax float8, srid int4 = 0) -> geometry")
def make_envelope(call: Call, *arguments: Expr) -> Expr:
    return on_batches(rectangles, with_srid(Kind.GEOMETRY, arguments[4]), *arguments[:4])


def points(_: Sequence[Type], *coordinates: pa.Array) -> pa.Array:
    return _wkb(struct.pack("<BI", 1, _POINT_CODES[len(coordinates)]), coordinates)


def rectangles(_: Sequence[Type], west: pa.Array, south: pa.Array, east: pa.Array, north: pa.Array) -> pa.Array:
    return _wkb(struct.pack("<BIII", 1, 3, 1, 5), (west, south, west, north, east, north, east, south, west, south))


def _wkb(header: bytes, coordinates: Sequence[pa.Array]) -> pa.Array:
    numbers = np.column_stack([floats(array) for array in coordinates]).astype("<f8").view(np.uint8)
    rows = np.hstack([np.tile(np.frombuffer(header, np.uint8), (len(numbers), 1)), numbers])
    return pa.array(rows.view(f"V{rows.shape[1]}").ravel().tolist(), pa.binary(), mask=nulls_of(*coordinates))


@builds("st_makeline(geometry, geometry) -> geometry")
def line_of_two(call: Call, start: Expr, end: Expr) -> Expr:
    require_comparable(start, end)
    return on_batches(lines_of_pairs, start.type, start, end)


@builds("st_makeline(geometry[]) -> geometry")
def line_of_array(call: Call, shapes: Expr) -> Expr:
    assert isinstance(shapes.type, ListType)
    return on_batches(lines, shapes.type.element.type, each(shapes, lambda shape: sql("ST_AsWKB($1)", BINARY, shape)))


@builds("st_makeline(geometry) -> geometry", Role.AGGREGATE)
def line_of_rows(call: Call, shape: Expr) -> Expr:
    return on_batches(lines, shape.type, call.aggregate("list", list_of(BINARY), sql("ST_AsWKB($1)", BINARY, shape)))


def lines_of_pairs(types: Sequence[Type], starts: pa.Array, ends: pa.Array) -> pa.Array:
    pairs = [None if None in pair else pair for pair in zip(starts.to_pylist(), ends.to_pylist(), strict=True)]
    return lines(types, pa.array(pairs, pa.list_(pa.binary())))


def lines(_: Sequence[Type], arrays: pa.Array) -> pa.Array:
    found = np.full(len(arrays), None, object)
    for index, array in enumerate(arrays):
        if array.is_valid and len(shapes := array.values.drop_null()):
            with refusals():
                found[index] = _line(parsed(shapes))
    return serialized(found)


def _line(shapes: np.ndarray) -> object:
    library = shapely()
    if library.has_m(shapes).any():
        raise unsupported("ST_MakeLine of shapes with M coordinates")
    has_z, vertices = bool(library.has_z(shapes).any()), list[list[float]]()
    for shape, type_id in zip(shapes, library.get_type_id(shapes), strict=True):
        if type_id not in _LINE_PARTS:
            raise Error(State.INVALID_PARAMETER_VALUE, "ST_MakeLine takes points and lines")
        own = library.get_coordinates(shape, include_z=has_z)
        if has_z and not shape.has_z:
            own[:, 2] = 0
        repeats_the_end = type_id == 1 and len(own) and vertices and own[0].tolist() == vertices[-1]
        vertices += own.tolist()[1 if repeats_the_end else 0 :]
    return library.LineString(vertices)


@builds(both("st_setsrid(shape, int4) -> shape"))
def set_srid(call: Call, shape: Expr, srid: Expr) -> Expr:
    own = type_of(shape)
    return retyped(shape, Primitive(own.kind, with_srid(own.kind, srid).precision, own.scale))


@builds(both("st_srid(shape) -> int4"))
def srid_of(call: Call, shape: Expr) -> Expr:
    if (srid := type_of(shape).precision) == NO_SRID:
        raise unsupported("ST_SRID of a column whose reference system has no number")
    return call.sql("CASE WHEN $1 IS NOT NULL THEN $2 END", shape, number(srid or DEFAULT_SRID))
