"""Where Spark's variants differ from those of PostgreSQL's dialect."""

from frazil.sql.bound import Expr
from frazil.sql.library.definitions import Call
from frazil.sql.library.variant.casts import as_scalar
from frazil.sql.library.variant.values import VARIANT
from frazil.sql.spark import builds
from frazil.sql.spark.casts import casts


@builds(casts(("variant",), ("int2", "int4", "int8")))
def to_integer(call: Call, variant: Expr) -> Expr:
    return as_scalar(call, variant, truncates=True)


@builds("to_variant_object(any) -> variant")
def to_variant_object(call: Call, value: Expr) -> Expr:
    return call.cast(value, VARIANT)
