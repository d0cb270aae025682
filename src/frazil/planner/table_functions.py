"""Functions in FROM."""

from collections.abc import Sequence

from msgspec.structs import replace

from frazil.errors import Error, State
from frazil.planner.calls import bind_as_array
from frazil.planner.clause import Clause, forbid
from frazil.planner.context import BoundQuery, Context, read_from, select_list
from frazil.planner.scope import Output, Scope
from frazil.sql import syntax
from frazil.sql.bound import Expr, Trait, apply, constant, field_of, listed, sql
from frazil.sql.coercion import resolved
from frazil.sql.column_names import column_name
from frazil.sql.library.resolver import array_of
from frazil.sql.types import INTEGERS, LONG, ListType, StructType, Type, kind_of, struct_of

_NAMED_VALUE = {f"{type_}_array_elements{suffix}" for type_ in ("json", "jsonb") for suffix in ("", "_text")}


def bind_functions(context: Context, source: syntax.Functions, before: Scope) -> tuple[str, BoundQuery]:
    """The first function's name, and a query for the rows of them all, side by side."""
    clause, alias = Clause(context, Scope(parent=before)), source.alias or syntax.Alias(None)
    calls = [own for call in source.calls for own in _separately(call)]
    names = [column_name(call, {}) for call in calls]
    source_sql, values = read_from(
        context, _side_by_side(context, [_rows(clause, c, alias) for c in calls], source.ordinality)
    )
    columns: list[tuple[str, Expr]] = []
    for name, value in zip(names, values, strict=False):
        # One name for an array of structs is taken to mean the struct, not its first field.
        is_whole = name == "unnest" and len(alias.columns) == len(values)
        if isinstance(value.type, StructType) and not is_whole:
            columns += [(field.name, field_of(value, field.name, field.type)) for field in value.type.fields]
        elif name in _NAMED_VALUE:
            columns.append(("value", value))
        else:
            columns.append((alias.name.text if alias.name and len(calls) == 1 else name, value))
    columns += [("ordinality", values[-1])] * source.ordinality
    outputs = [Output(name, f"c{index}", value.type) for index, (name, value) in enumerate(columns)]
    return names[0], BoundQuery(
        f"SELECT {select_list([value for _, value in columns], outputs)} FROM {source_sql}", outputs
    )


def _separately(call: syntax.Expression) -> Sequence[syntax.Expression]:
    if isinstance(call, syntax.Call) and call.name == "unnest" and len(call.arguments) > 1:
        return [replace(call, arguments=[argument]) for argument in call.arguments]
    return [call]


def _rows(clause: Clause, call: syntax.Expression, alias: syntax.Alias) -> Expr:
    """As an array."""
    if not isinstance(call, syntax.Call):
        raise Error(State.SYNTAX_ERROR, "expected a table, a subquery or a function", None, call.position)
    columns = [(name.text, written.type) for name, written in zip(alias.columns, alias.types, strict=False)]
    try:
        value, is_set = bind_as_array(clause, call, [constant(None, struct_of(columns))] if columns else ())
        forbid(value, Trait.AGGREGATE | Trait.WINDOW | (Trait.NONE if is_set else Trait.SET), "functions in FROM")
    except Error as error:
        error.position = error.position or call.position
        if call.name.startswith("read_") or call.name.endswith("_scan"):
            error.hint = "To query files, attach them with CALL system.register_table(name, location)."
        raise
    return value if is_set else array_of([clause.resolver.cast(value, resolved(value.type))])


def _streams(array: Expr, element: Type) -> bool:
    """Whether DuckDB's table function of the same name gives these rows."""
    if array.name != "generate_series":
        return False
    is_plain = array.sql == apply(array.name, array.type, *array.operands).sql
    return is_plain or kind_of(element) in INTEGERS


def _side_by_side(context: Context, arrays: Sequence[Expr], ordinality: bool) -> BoundQuery:
    types = [array.type.element.type for array in arrays if isinstance(array.type, ListType)] + [LONG] * ordinality
    outputs = [Output("", f"c{index}", type_) for index, type_ in enumerate(types)]
    if len(arrays) == 1 and _streams(arrays[0], types[0]):
        # This one may be too long for an array.
        alias = context.pins.fresh_name("series")
        columns = [sql("$1", o.type, Expr(f"{alias}.{o.alias}", LONG)) for o in outputs]
        series = f"generate_series({listed(arrays[0].operands)}){' WITH ORDINALITY' * ordinality}"
        return BoundQuery(
            f"SELECT {select_list(columns, outputs)} FROM {series} AS {alias}({', '.join(o.alias for o in outputs)})",
            outputs,
        )
    source = ""
    if ordinality:
        computed = [Output("", f"c{index}", array.type) for index, array in enumerate(arrays)]
        source, arrays = read_from(context, BoundQuery(f"SELECT {select_list(arrays, computed)}", computed))
        longest = apply("greatest", LONG, *(apply("len", LONG, array) for array in arrays))
        arrays.append(apply("generate_series", LONG, constant(1, LONG), longest))
    columns = [apply("unnest", type_, array) for type_, array in zip(types, arrays, strict=True)]
    return BoundQuery(f"SELECT {select_list(columns, outputs)}{' FROM ' * ordinality}{source}", outputs)
