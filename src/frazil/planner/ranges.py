"""Binds one item of a FROM clause: a table, a view, a WITH query, a subquery or a function."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from frazil.catalog.catalog import Relation
from frazil.catalog.records import TableRecord, ViewRecord
from frazil.errors import Error, State, unsupported
from frazil.planner.context import BoundQuery, Context, only_args
from frazil.planner.scope import Aliases, Cte, Origin, Output, Range, Scope, TableUse, Variable
from frazil.planner.table_functions import bind_function
from frazil.sql import nodes
from frazil.sql.names import Name, position_of
from frazil.sql.query_parser import parse_query
from frazil.sql.script import split
from frazil.sql.types import Field

MAX_RELATIONS = 2000
MAX_VIEW_DEPTH = 32
HOLE = "\0"  # no text that a user wrote can hold this character


def bind_range(context: Context, node: exp.Expr, before: Scope) -> tuple[exp.Expr, Scope]:
    """`before` holds the items to the left, which only LATERAL items and functions can see."""
    context.pins.relations_bound += 1
    if context.pins.relations_bound > MAX_RELATIONS:
        message = f"the query reads more than {MAX_RELATIONS} tables and subqueries, counting those inside views"
        raise Error(State.STATEMENT_TOO_COMPLEX, message)
    alias = node.args.pop("alias", None)
    outer = Scope(parent=before.parent)
    if isinstance(node, exp.Lateral):
        only_args(node, "this", "ordinality")
        ordinality, node, outer = bool(node.args.get("ordinality")), node.this, before
        alias = alias or node.args.pop("alias", None)
    else:
        ordinality = bool(node.args.get("ordinality"))
    if isinstance(node, exp.Subquery | exp.Values):
        return _as_range(context, context.bind_query(node, outer), (), alias, before)
    if isinstance(node, exp.Table):
        only_args(node, "this", "db", "catalog", "ordinality")
        if isinstance(node.this, exp.Identifier | exp.Dot) and not ordinality:
            return _bind_name(context, node, alias, before)
        node = node.this
    name, query = bind_function(context, node, ordinality, alias, before)
    return _as_range(context, query, (name,), alias, before)


def range_scope(path: tuple[str, ...], variables: Sequence[Variable], before: Scope) -> Scope:
    return Scope([Range(path, variables)] if path else [], variables, parent=before.parent)


def _new_names(old: Sequence[str], alias: exp.Expr | None) -> list[str]:
    written: list[exp.Expr] = (alias.args.get("columns") if alias else None) or []
    if len(written) > len(old):
        message = f"{len(written)} column names are given for {len(old)} columns"
        raise Error(State.INVALID_COLUMN_REFERENCE, message, None, position_of(written[0]))
    if not all(isinstance(column, exp.Identifier) for column in written):
        raise unsupported("a column definition list", position=position_of(written[0]))
    return [*(Name.of(column).text for column in written), *old[len(written) :]]


def renamed(outputs: Sequence[Output], alias: exp.Expr | None) -> list[Output]:
    names = _new_names([output.name for output in outputs], alias)
    return [replace(output, name=name) for output, name in zip(outputs, names, strict=True)]


def renamed_variables(variables: Sequence[Variable], alias: exp.Expr | None) -> list[Variable]:
    if not alias or not alias.args.get("columns"):
        return list(variables)
    names = _new_names([variable.name for variable in variables], alias)
    return [replace(variable, name=name) for variable, name in zip(variables, names, strict=True)]


def _path_and_alias(context: Context, path: tuple[str, ...], alias: exp.Expr | None) -> tuple[tuple[str, ...], str]:
    path = (Name.of(alias.this).text,) if alias and alias.this else path
    return path, context.pins.aliases.fresh(path[-1] if path else "subquery")


def _as_range(
    context: Context, query: BoundQuery | Cte, path: tuple[str, ...], alias: exp.Expr | None, before: Scope
) -> tuple[exp.Expr, Scope]:
    path, emitted = _path_and_alias(context, path, alias)

    def origins(output: Output) -> tuple[Origin, ...]:
        if not isinstance(query, Cte):
            return output.origins
        # Those of a second mention could never be used, and would double with each WITH query that reads one twice.
        return tuple(replace(o, through=(*o.through, query)) for o in output.origins if query.references == 1)

    variables = [
        Variable(output.name, partial(nodes.column, emitted, output.alias), output.type, origins(output))
        for output in renamed(query.outputs, alias)
    ]
    node = exp.Table(this=nodes.identifier(query.alias)) if isinstance(query, Cte) else exp.Subquery(this=query.tree)
    node.set("alias", exp.TableAlias(this=nodes.identifier(emitted)))
    return node, range_scope(path, variables, before)


def _bind_name(context: Context, node: exp.Table, alias: exp.Expr | None, before: Scope) -> tuple[exp.Expr, Scope]:
    name = tuple(Name.of(part) for part in node.parts)
    if len(name) == 1:
        for level in before.levels():
            if found := name[0].matches(level.ctes):
                cte = level.ctes[found[0]]
                cte.references += 1
                return _as_range(context, cte, (found[0],), alias, before)
    relation = context.pins.catalog.require(name, context.catalog_name, context.search_path)
    path = (relation.namespace.catalog, relation.namespace.name, relation.name)
    if isinstance(relation.record, ViewRecord):
        return _as_range(
            context, expand_view(context, relation, relation.record, name[0].position), path, alias, before
        )
    return _bind_table(context, relation, relation.record, path, alias, before)


def _bind_table(
    context: Context,
    relation: Relation,
    record: TableRecord,
    path: tuple[str, ...],
    alias: exp.Expr | None,
    before: Scope,
) -> tuple[exp.Expr, Scope]:
    pins, name = context.pins, relation.full_name
    if name not in pins.snapshots:
        pins.snapshots[name] = pins.tables.open(relation.key, record, pins.catalog.transaction, pins.notices)
    use = TableUse(name, pins.snapshots[name])
    path, emitted = _path_and_alias(context, path, alias)
    column_aliases = Aliases()

    def read(field: Field) -> exp.Expr:
        if field.id not in use.columns:
            use.columns[field.id] = column_aliases.fresh(field.name)
        return nodes.column(emitted, use.columns[field.id])

    variables = [Variable(f.name, partial(read, f), f.type, (Origin(use, f),)) for f in use.snapshot.schema.fields]
    hole = exp.Var(this=f"{HOLE}{len(pins.uses)}{HOLE}")
    pins.uses.append(use)
    node = exp.Subquery(this=hole, alias=exp.TableAlias(this=nodes.identifier(emitted)))
    node.meta["table"] = True
    return node, range_scope(path, renamed_variables(variables, alias), before)


def expand_view(context: Context, relation: Relation, view: ViewRecord, position: int | None) -> BoundQuery:
    if relation.key in context.views:
        raise Error(State.INVALID_OBJECT_DEFINITION, f'view "{relation.name}" refers to itself')
    if len(context.views) >= MAX_VIEW_DEPTH:
        raise Error(State.STATEMENT_TOO_COMPLEX, f"views are nested more than {MAX_VIEW_DEPTH} deep")
    views = (*context.views, relation.key)
    inner = replace(context, script=view.sql, catalog_name=view.catalog, search_path=view.search_path, views=views)
    try:
        query = inner.bind_query(parse_query(split(view.sql)[0]).tree, Scope())
        outputs = _view_outputs(view, query.outputs)
    except Error as error:
        if error.position is None and not error.sqlstate.startswith("42"):
            raise
        raise Error(error.sqlstate, f'in view "{relation.name}": {error.message}', error.hint, position) from None
    return BoundQuery(query.tree, outputs)


def _view_outputs(view: ViewRecord, outputs: Sequence[Output]) -> list[Output]:
    """A view keeps the columns that it was made with, even if a `*` in it now stands for more."""
    unclaimed, found = list(outputs), []
    for name, query_name in zip(view.columns, view.query_columns, strict=True):
        index = next((index for index, output in enumerate(unclaimed) if output.name == query_name), None)
        if index is None:
            raise Error(State.UNDEFINED_COLUMN, f'column "{query_name}" no longer exists')
        found.append(replace(unclaimed.pop(index), name=name))
    return found
