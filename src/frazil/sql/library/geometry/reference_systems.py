"""A shape's reference system is part of its type, as in Iceberg and Parquet. Coordinates are never transformed.

`precision` holds the SRID, with 0 for the default, which is longitude and latitude. `scale` is 1 for a geography whose
edges are not arcs of great circles.
"""

import re

from frazil.errors import Error, State, unsupported
from frazil.sql.bound import Constant, Expr
from frazil.sql.types import Kind, Primitive

DEFAULT_SRID = 4326
NO_SRID = -1  # a system that is given in some other way


def shape_type(kind: Kind, crs: object, edges: str | None = None) -> Primitive:
    """The type of a column whose format describes it so: with a name, or with a PROJJSON object."""
    if isinstance(crs, dict) and isinstance(known_as := crs.get("id"), dict):
        crs = f"{known_as.get('authority')}:{known_as.get('code')}"
    name = str(crs or "").strip(" '\"").upper()
    numbered = re.fullmatch(r"(?:SRID|EPSG):(\d{1,9})", name)
    srid = int(numbered[1]) if numbered else 0 if name in ("", "OGC:CRS84") else NO_SRID
    is_spherical = (edges or "spherical").strip(" '\"").lower() == "spherical"
    return Primitive(kind, 0 if srid == DEFAULT_SRID else srid, int(not is_spherical))


def with_srid(kind: Kind, srid: Expr) -> Primitive:
    if not isinstance(srid, Constant) or srid.value is None:
        raise unsupported("an SRID that is not a constant")
    found = shape_type(kind, f"srid:{max(srid.value, 0)}")
    if kind is Kind.GEOGRAPHY and found.precision:
        raise unsupported(f"making a geography with SRID {srid.value}")
    return found


def type_of(shape: Expr) -> Primitive:
    assert isinstance(shape.type, Primitive)
    return shape.type


def require_comparable(*shapes: Expr) -> None:
    types = [type_of(shape) for shape in shapes if not (isinstance(shape, Constant) and shape.value is None)]
    if any(type_.scale for type_ in types):
        hint = "Cast it to geometry and back, to take its edges for arcs of great circles."
        raise unsupported("computing with a geography whose edges are not spherical", hint)
    if len(srids := {type_.precision for type_ in types}) > 1:
        names = " and ".join("unknown" if srid == NO_SRID else str(srid or DEFAULT_SRID) for srid in sorted(srids))
        hint = "If the coordinates are in the same system, say so with ST_SetSRID."
        raise Error(State.INVALID_PARAMETER_VALUE, f"operation on shapes with different SRIDs: {names}", hint)
