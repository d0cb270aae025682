"""Arrays, structs and maps made of given values."""

from collections.abc import Callable, Sequence

from frazil.errors import Error, State
from frazil.sql.bound import Constant, Expr, apply, constant, sql, traits_of
from frazil.sql.names import quote_name
from frazil.sql.types import MapType, Type, list_of, struct_of


def array_of(items: Sequence[Expr]) -> Expr:
    """One or more values of one type."""
    type_ = list_of(items[0].type)
    values = [item.value for item in items if isinstance(item, Constant)]
    if len(values) == len(items):
        return constant(values, type_)
    return Expr(apply("list_value", type_, *items).sql, type_, traits_of(items), "array", tuple(items))


def struct_value(fields: Sequence[tuple[str, Expr]]) -> Expr:
    if len({name.lower() for name, _ in fields}) < len(fields):
        raise Error(State.DUPLICATE_COLUMN, "the fields of a row need different names, apart from case")
    text = ", ".join(f"{quote_name(name)} := {value.sql}" for name, value in fields)
    values = tuple(value for _, value in fields)
    return Expr(f"struct_pack({text})", struct_of((n, v.type) for n, v in fields), traits_of(values), "row", values)


def map_as(value: Expr, target: MapType, convert: Callable[[Expr, Type], Expr]) -> Expr:
    """A map as another type, given how to convert the array of its entries."""
    assert isinstance(value.type, MapType)
    own, wanted = (list_of(struct_of([("key", m.key.type), ("value", m.value.type)])) for m in (value.type, target))
    return sql("map_from_entries($1)", target, convert(apply("map_entries", own, value), wanted))
