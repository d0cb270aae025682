"""Casts to and from json and jsonb."""

from frazil.errors import State
from frazil.sql.bound import Constant, Expr, constant, failure, sql
from frazil.sql.library.definitions import Call, builds, kernel
from frazil.sql.library.json.documents import checked, normalized
from frazil.sql.library.json.members import type_of
from frazil.sql.library.json.native import VALID
from frazil.sql.types import INTEGERS, JSON, STRING, Kind, Primitive, kind_of

kernel("cast(text) -> json", fast=f"CASE WHEN {VALID} THEN $1 END")(checked)
kernel("cast(text) -> jsonb")(normalized)


@builds("cast(json) -> jsonb")
def json_to_jsonb(call: Call, document: Expr) -> Expr:
    return call.python(normalized, document)


@builds("cast(jsonb) -> json")
def jsonb_to_json(call: Call, document: Expr) -> Expr:
    return constant(document.value, JSON) if isinstance(document, Constant) else call.sql("$1", document)


@builds("\n".join(f"cast(jsonb) -> {name}" for name in ("bool", "int2", "int4", "int8", "float4", "float8", "numeric")))
def jsonb_to_scalar(call: Call, document: Expr) -> Expr:
    kind = kind_of(call.result)
    wanted, fits = ("boolean", "$1 IN ('true', 'false')") if kind is Kind.BOOLEAN else ("number", "$1 ~ '^[-0-9]'")
    if isinstance(document, Constant) and (document.value is None or type_of(document.value) == wanted):
        text: Expr = constant(document.value)
    else:
        refused = failure(State.INVALID_PARAMETER_VALUE, f"cannot cast a jsonb that is not a {wanted} to type {kind}")
        text = sql(f"CASE WHEN NOT {fits} THEN {'NULL' if call.lenient else refused} ELSE $1 END", STRING, document)
    # A fraction is rounded, as a numeric's is.
    return call.cast(call.cast(text, Primitive(Kind.DECIMAL, 38)) if kind in INTEGERS else text, call.result)
