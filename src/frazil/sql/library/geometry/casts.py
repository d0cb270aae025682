"""Shapes to and from text and bytes, and between the two types."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from frazil.errors import Error, State, unsupported
from frazil.sql.bound import Constant, Expr, constant, number
from frazil.sql.library.definitions import Call, builds, define
from frazil.sql.library.geometry.nesting import check_nesting
from frazil.sql.library.geometry.reference_systems import DEFAULT_SRID, require_comparable, type_of, with_srid
from frazil.sql.library.geometry.shapes import Shapes, both, on_batches, refusals, retyped, serialized, shapely
from frazil.sql.types import BOOLEAN, Kind, Primitive, Type

_EWKT = re.compile(r"\s*SRID=(\d{1,9})\s*;", re.IGNORECASE)

define(both("cast(shape) -> text\nst_astext(shape) -> text"), "ST_AsText($1)")
define(both("cast(shape) -> bytea\nst_asbinary(shape) -> bytea"), "ST_AsWKB($1)")
define(both("cast(shape) -> json\nst_asgeojson(shape) -> text"), "ST_AsGeoJSON($1)")


@builds(both("cast(text) -> shape\ncast(bytea) -> shape"))
def from_text_or_bytes(call: Call, source: Expr) -> Expr:
    assert isinstance(call.result, Primitive)
    return _input(source, call.result.kind, None, call.lenient)


@builds(both("cast(json) -> shape\ncast(jsonb) -> shape"))
def from_json(call: Call, source: Expr) -> Expr:
    return call.cast(call.function("st_geomfromgeojson", source), call.result)


@builds("""st_geomfromtext(text) -> geometry
    st_geomfromtext(text, int4) -> geometry
    st_geometryfromtext(text) -> geometry
    st_geometryfromtext(text, int4) -> geometry
    st_geomfromewkt(text) -> geometry
    st_geomfromwkb(bytea) -> geometry
    st_geomfromwkb(bytea, int4) -> geometry
    st_geomfromewkb(bytea) -> geometry
    st_geomfromgeojson(text) -> geometry
    st_geogfromtext(text) -> geography
    st_geographyfromtext(text) -> geography
    st_geogfromwkb(bytea) -> geography""")
def from_notation(call: Call, source: Expr, srid: Expr | None = None) -> Expr:
    assert isinstance(call.result, Primitive)
    return _input(source, call.result.kind, srid, False)


@builds("st_geomfromgeojson(json) -> geometry\nst_geomfromgeojson(jsonb) -> geometry")
def from_geojson(call: Call, source: Expr) -> Expr:
    return _input(retyped(source, Primitive(Kind.STRING)), Kind.GEOMETRY, None, False)


def _input(source: Expr, kind: Kind, srid: Expr | None, lenient: bool) -> Expr:
    if srid is None:
        srid = number(0)
        if isinstance(source, Constant) and source.value is not None:
            srid = number(int(shapely().get_srid(_read([source.value], lenient))[0]))
    type_ = with_srid(kind, srid)
    options = number(type_.precision), constant(kind is Kind.GEOGRAPHY, BOOLEAN), constant(lenient, BOOLEAN)
    return on_batches(read_shapes, type_, source, *options, eager=True)


def read_shapes(_: Sequence[Type], sources: pa.Array, *options: pa.Array) -> pa.Array:
    srid, is_geography, lenient = (option[0].as_py() for option in options)
    shapes = _read(sources.to_pylist(), lenient)
    own = shapely().get_srid(shapes)
    if (foreign := own[(own > 0) & (own != (srid or DEFAULT_SRID))]).size:
        hint = "An SRID belongs to a whole column here. Pass it to ST_GeomFromText or ST_GeomFromWKB."
        raise unsupported(f"a value with SRID {foreign[0]} among shapes with SRID {srid or DEFAULT_SRID}", hint)
    if is_geography:
        west, south, east, north = np.abs(shapely().bounds(shapes)).T
        if (astray := (np.maximum(west, east) > 180) | (np.maximum(south, north) > 90)).any() and not lenient:
            raise Error(State.INVALID_PARAMETER_VALUE, "a geography's coordinates must be within [-180 -90, 180 90]")
        shapes[astray] = None
    return serialized(shapes)


def _read(sources: Sequence[str | bytes | None], lenient: bool) -> Shapes:
    """WKT, GeoJSON or WKB, which may be in hexadecimal. WKT and WKB may hold an SRID."""
    shapes = np.full(len(sources), None, object)
    with refusals(State.INVALID_TEXT_REPRESENTATION):
        for index, source in enumerate(sources):
            if source is not None:
                shapes[index] = _read_one(source, "ignore" if lenient else "raise")
    return shapes


def _read_one(source: str | bytes, on_invalid: str) -> object:
    check_nesting(source)
    library = shapely()
    if isinstance(source, bytes) or source.startswith("0"):
        return library.from_wkb(source, on_invalid=on_invalid)
    if source.lstrip().startswith("{"):
        return library.from_geojson(source, on_invalid=on_invalid)
    prefix = _EWKT.match(source)
    shape = library.from_wkt(source[prefix.end() :] if prefix else source, on_invalid=on_invalid)
    return library.set_srid(shape, int(prefix[1])) if prefix else shape


@builds(both("cast(shape) -> shape"))
def keeping_its_system(call: Call, shape: Expr) -> Expr:
    assert isinstance(call.result, Primitive)
    if call.result != Primitive(call.result.kind):
        require_comparable(shape, Expr("", call.result))
    return shape


@builds("cast(geography) -> geometry\ngeometry(geography) -> geometry")
def as_geometry(call: Call, shape: Expr) -> Expr:
    return retyped(shape, Primitive(Kind.GEOMETRY, type_of(shape).precision))


@builds("cast(geometry) -> geography\ngeography(geometry) -> geography")
def as_geography(call: Call, shape: Expr) -> Expr:
    if type_of(shape).precision:
        hint = "If they are, say so with ST_SetSRID(shape, 4326)."
        raise unsupported("a geography from coordinates that may not be longitudes and latitudes", hint)
    return _input(shape, Kind.GEOGRAPHY, number(0), call.lenient)
