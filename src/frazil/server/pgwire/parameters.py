"""The parameters of a Bind message, as values for the session."""

from typing import Any

from frazil.errors import Error, State, unsupported
from frazil.server.pgwire.binary_input import binary_array, binary_value
from frazil.server.pgwire.oids import JSONB, PG_TYPES
from frazil.server.pgwire.requests import utf8
from frazil.server.pgwire.text_input import text_array, text_value
from frazil.sql.parameters import Typed
from frazil.sql.types import Field, Kind, ListType, Primitive, Type

UNSPECIFIED = 0
_UNKNOWN = 705

_KINDS = (
    *(Kind.BOOLEAN, Kind.SMALLINT, Kind.INT, Kind.LONG, Kind.FLOAT, Kind.DOUBLE, Kind.DECIMAL),
    *(Kind.DATE, Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ, Kind.INTERVAL),
    *(Kind.STRING, Kind.BINARY, Kind.UUID, Kind.JSON, Kind.JSONB),
)
# (oid, oid of its array, kind). The last three are varchar, char and name.
_ACCEPTED = (
    *((PG_TYPES[kind].oid, PG_TYPES[kind].array_oid, kind) for kind in _KINDS),
    (1043, 1015, Kind.STRING),
    (1042, 1014, Kind.STRING),
    (19, 1003, Kind.STRING),
)
_KIND_OF = {oid: kind for oid, _, kind in _ACCEPTED}
_ELEMENT_OF = {array_oid: oid for oid, array_oid, _ in _ACCEPTED}


def parameter_type(oid: int) -> Type | None:
    """For describing a statement, when there is no value to give a numeric its digits."""
    if oid in (UNSPECIFIED, _UNKNOWN):
        return None
    if oid in _ELEMENT_OF:
        return ListType(Field(0, "element", _primitive(_ELEMENT_OF[oid])))
    return _primitive(oid)


def parameter_value(data: bytes | None, oid: int, is_binary: bool) -> Any:
    type_ = parameter_type(oid)
    if type_ is None:
        if is_binary and data is not None:
            raise unsupported("a binary parameter without a type", "Give its type in Parse, or send it as text.")
        return None if data is None else utf8(data)
    if data is None:
        return Typed(None, type_)

    scalar_oid = _ELEMENT_OF.get(oid, oid)
    kind = _KIND_OF[scalar_oid]
    if oid not in _ELEMENT_OF:
        value = _scalar(data, oid, is_binary)
        return value if kind is Kind.DECIMAL else Typed(value, type_)
    items = binary_array(data, scalar_oid) if is_binary else text_array(data)
    values = [None if item is None else _scalar(item, scalar_oid, is_binary) for item in items]
    # A numeric has no digits of its own, and any that we forced on it would round some value.
    return values if kind is Kind.DECIMAL and any(item is not None for item in items) else Typed(values, type_)


def _primitive(oid: int) -> Primitive:
    if oid not in _KIND_OF:
        raise unsupported(f"a parameter of the type with oid {oid}", "Send it as text, and cast it in the query.")
    return Primitive(Kind.DECIMAL, 18, 4) if _KIND_OF[oid] is Kind.DECIMAL else Primitive(_KIND_OF[oid])


def _scalar(data: bytes, oid: int, is_binary: bool) -> Any:
    if not is_binary:
        return text_value(utf8(data), _KIND_OF[oid])
    if oid == JSONB.oid:
        if not data.startswith(b"\x01"):
            raise Error(State.INVALID_BINARY_REPRESENTATION, "unsupported jsonb version number")
        data = data[1:]
    return binary_value(data, _KIND_OF[oid])
