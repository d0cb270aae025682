"""Converting a value for a column, without dropping any part of it."""

from sqlglot import exp

from frazil.errors import Error, State
from frazil.sql import nodes
from frazil.sql.rewrites.casts import from_literal
from frazil.sql.types import Field, StructType, Type, children


def assigned(cell: exp.Expr, column: Field) -> exp.Expr:
    """A cell of VALUES. A struct is left as it is, for `check_assignable` to see."""
    if isinstance(cell, exp.Var) and cell.name.upper() == "DEFAULT":
        cell = exp.Null()
    if has_struct(column.type) and not cell.is_string:
        return cell
    return nodes.cast(from_literal(cell, column.type), column.type)


def check_assignable(given: Type, wanted: Type, column: str) -> None:
    """DuckDB casts structs by name, and would drop a field that the column lacks."""
    if type(given) is not type(wanted):
        return
    pairs = list(zip(children(given), children(wanted), strict=False))
    # The fields of a ROW(...) have no names, and go by position.
    if isinstance(given, StructType) and any(f.name != f"f{n}" for n, f in enumerate(given.fields, 1)):
        known = {field.name.lower(): field for field in children(wanted)}
        for field in given.fields:
            if field.name.lower() not in known:
                raise Error(State.DATATYPE_MISMATCH, f'column "{column}" has no field "{field.name}"')
        pairs = [(field, known[field.name.lower()]) for field in given.fields]
    for part, target in pairs:
        check_assignable(part.type, target.type, column)


def has_struct(type_: Type) -> bool:
    return isinstance(type_, StructType) or any(has_struct(child.type) for child in children(type_))
