"""CALL."""

from collections.abc import Callable
from dataclasses import dataclass

from frazil.catalog.records import TableRecord
from frazil.errors import Error, State
from frazil.sql import ast, syntax
from frazil.sql.names import dotted
from frazil.sql.parsing.statements import parse_name
from frazil.sql.types import LONG, Column
from frazil.statements.context import Context
from frazil.statements.ddl import free_name
from frazil.statements.outcome import Outcome

_WARM_COLUMNS = tuple(Column(name, LONG) for name in ("files", "hot_files", "segments", "bytes"))


def _register_table(context: Context, table: str, location: str) -> Outcome:
    context.require_writable("CALL")
    name, tables = parse_name(table, context.dialect), context.lake.tables
    namespace = free_name(context, name)
    assert namespace is not None
    record = tables.recognize(location)
    relation = context.catalog.create(namespace, name[-1].text, record)
    outcome = Outcome("CALL")
    tables.open(relation.key, record, context.transaction, outcome.notices)  # refuses what can't be read
    return outcome


def _warm(context: Context, table: str) -> Outcome:
    relation = context.require(parse_name(table, context.dialect))
    if not isinstance(relation.record, TableRecord):
        raise Error(State.WRONG_OBJECT_TYPE, f'"{relation.name}" is a view', "Warm the tables that it reads.")
    outcome = Outcome("CALL")
    snapshot = context.lake.tables.open(relation.key, relation.record, context.transaction, outcome.notices)
    built = context.lake.hot.warm(snapshot, context.lake.engine, context.control)
    if built.hot_files < built.files:
        outcome.notices.append(f"only {built.hot_files} of {built.files} files fit in hot_tier_size")
    return outcome.with_rows(_WARM_COLUMNS, [(built.files, built.hot_files, built.segments, built.size)])


@dataclass(frozen=True, slots=True)
class _Procedure:
    run: Callable[..., Outcome]
    parameters: tuple[str, ...]
    columns: tuple[Column, ...] | None = None


_PROCEDURES = {
    "register_table": _Procedure(_register_table, ("table", "location")),
    "warm": _Procedure(_warm, ("table",), _WARM_COLUMNS),
}
_SPARK_NAMES = {"metadata_file": "location"}


def _find(context: Context, statement: ast.Call) -> _Procedure:
    *qualifier, name = (part.text for part in statement.name)
    if name in _PROCEDURES and qualifier in (["system"], [context.state.catalog, "system"]):
        return _PROCEDURES[name]
    hint = "There are: " + ", ".join(f"system.{known}" for known in _PROCEDURES) + "."
    message = f"procedure {dotted(statement.name)} does not exist"
    raise Error(State.UNDEFINED_FUNCTION, message, hint, statement.name[0].position)


def call_columns(context: Context, statement: ast.Call) -> tuple[Column, ...] | None:
    return _find(context, statement).columns


def call(context: Context, statement: ast.Call) -> Outcome:
    procedure = _find(context, statement)
    positional = iter(procedure.parameters)
    names = [
        _SPARK_NAMES.get(name.text, name.text) if name else next(positional, "") for name, _ in statement.arguments
    ]
    if sorted(names) != sorted(procedure.parameters):
        message = f"procedure {dotted(statement.name)} takes the arguments ({', '.join(procedure.parameters)})"
        raise Error(State.UNDEFINED_FUNCTION, message, None, statement.name[0].position)
    values = [_text(context, value) for _, value in statement.arguments]
    return procedure.run(context, **dict(zip(names, values, strict=True)))


def _text(context: Context, node: syntax.Expression) -> str:
    if not isinstance(text := context.planner().value(node), str) or not text:
        message = "a procedure's argument must be a string in single quotes, and not an empty one"
        raise Error(State.INVALID_PARAMETER_VALUE, message, None, node.position)
    return text
