"""Binds an expression in place: each column is resolved and qualified, and every other node is vetted."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from sqlglot import exp

from frazil.errors import Error, State, unsupported
from frazil.planner.context import Context
from frazil.planner.scope import Scope, Variable, find_variable
from frazil.sql import nodes
from frazil.sql.inference import infer
from frazil.sql.names import Name, display_name, position_of
from frazil.sql.type_names import declared_type
from frazil.sql.types import Primitive, StructType
from frazil.sql.vetting import vet

_NO_ALIASES: Mapping[str, exp.Expr] = {}


def bind_expression(
    context: Context, root: exp.Expr, scope: Scope, aliases: Mapping[str, exp.Expr] = _NO_ALIASES
) -> exp.Expr:
    """`aliases` are select-list items, which a name falls back on. Returns what now stands in the place of `root`."""
    bound_root = root
    pending = [root]
    while pending:
        node = pending.pop()
        slot = nodes.Slot(node)
        bound, children = _bind_node(context, node, scope, aliases)
        slot.fill(bound)
        if node is root:
            bound_root = bound
        pending += reversed(children)
    return bound_root


def _bind_node(
    context: Context, node: exp.Expr, scope: Scope, aliases: Mapping[str, exp.Expr]
) -> tuple[exp.Expr, Sequence[exp.Expr]]:
    """The node's replacement, and the nodes under it that remain to be bound."""
    if isinstance(node, exp.Column):
        return _bind_column(node, scope, aliases), ()
    if isinstance(node, exp.Query | exp.Values):
        query = context.bind_query(node, scope)
        bound = exp.Subquery(this=query.tree) if isinstance(node, exp.Subquery) else query.tree
        bound.meta["name"] = query.outputs[0].name
        return nodes.typed(bound, query.outputs[0].type), ()
    if isinstance(node, exp.Star):
        if not isinstance(node.parent, exp.Count) or any(node.args.values()):
            raise Error(State.SYNTAX_ERROR, 'syntax error at or near "*"', None, position_of(node))
        return node, ()
    if isinstance(node, exp.Dot) and not isinstance(node.expression, exp.Identifier):
        raise unsupported(f'"{node.sql("postgres")[:80]}"', position=position_of(node))
    if isinstance(node, exp.In) and not node.expressions and not node.args.get("query"):
        raise Error(State.SYNTAX_ERROR, "IN needs a list of values or a subquery, in brackets", None, position_of(node))
    vet(node, context.script)
    if isinstance(node, exp.Cast):
        if "type" not in node.meta:
            nodes.typed(node, declared_type(node.args["to"], position_of(node)))
        return node, [node.this]
    return node, list(node.iter_expressions())


def _bind_column(node: exp.Column, scope: Scope, aliases: Mapping[str, exp.Expr]) -> exp.Expr:
    if node.is_star:
        raise unsupported("a whole row as a value", position=position_of(node))
    path = [Name.of(part) for part in node.parts]
    for level in scope.levels():
        variable, fields = resolve(path, level)
        if variable:
            bound = variable.reference(local=level is scope)
            for field in fields:
                bound = _field_of(bound, field)
            return bound
        if len(path) == 1 and level is scope and (found := path[0].matches(aliases)):
            return exp.Paren(this=aliases[found[0]].copy())
    raise _undefined(path, scope)


def resolve(path: Sequence[Name], level: Scope) -> tuple[Variable | None, Sequence[Name]]:
    """The column that a dotted name starts with, and the struct fields that follow it."""
    for length in reversed(range(1, len(path))):
        if item := level.find_range(path[:length]):
            if variable := find_variable(path[length], item.variables):
                return variable, path[length + 1 :]
            if not find_variable(path[0], level.variables):
                raise _no_column(path, item.variables)
    variable = find_variable(path[0], level.variables)
    return None if variable and path[1:] and isinstance(variable.type, Primitive) else variable, path[1:]


def _field_of(struct: exp.Expr, field: Name) -> exp.Expr:
    name = field.text
    if isinstance(type_ := infer(struct), StructType):
        if not (found := field.matches(candidate.name for candidate in type_.fields)):
            raise Error(State.UNDEFINED_COLUMN, f'there is no field "{name}" in {type_}', None, field.position)
        name = found[0]
    access = exp.Dot(this=exp.Paren(this=struct), expression=nodes.identifier(name))
    access.meta["name"] = name
    return access


def _undefined(path: Sequence[Name], scope: Scope) -> Error:
    if len(path) > 1:
        message = f'missing FROM-clause entry for table "{path[-2].text}"'
        return Error(State.UNDEFINED_TABLE, message, None, path[0].position)
    if any(level.find_range(path) for level in scope.levels()):
        return unsupported("a whole row as a value", position=path[0].position)
    return _no_column(path, scope.variables)


def _no_column(path: Sequence[Name], variables: Sequence[Variable]) -> Error:
    names = {variable.name.lower(): variable.name for variable in variables}
    close = get_close_matches(path[-1].text.lower(), names, n=1)
    hint = f"Perhaps you meant {display_name(names[close[0]])}." if close else None
    name = ".".join(part.text for part in path)
    return Error(State.UNDEFINED_COLUMN, f'column "{name}" does not exist', hint, path[0].position)
