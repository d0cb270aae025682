"""Binds a select list, with its stars expanded, and the clauses that may refer to its items."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from sqlglot import exp

from frazil.errors import Error, State, unsupported
from frazil.planner.context import Context, only_args
from frazil.planner.expressions import bind_expression, resolve
from frazil.planner.scope import Scope, Variable, find_variable
from frazil.sql import nodes
from frazil.sql.column_names import column_name
from frazil.sql.inference import infer
from frazil.sql.names import Name, position_of
from frazil.sql.types import StructType

_GROUPINGS = (exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple)


@dataclass(frozen=True, slots=True)
class Item:
    name: str
    value: exp.Expr


def bind_items(context: Context, written: Sequence[exp.Expr], scope: Scope) -> list[Item]:
    items: list[Item] = []
    for node in written:
        if isinstance(node, exp.Star | exp.Column | exp.Dot) and node.is_star:
            items += _expand_star(context, node, scope)
            continue
        # A subquery holds its own alias; anything else is held by one.
        alias = node.args.pop("alias", None) if isinstance(node, exp.Alias | exp.Subquery) else None
        value = bind_expression(context, node.this if isinstance(node, exp.Alias) else node, scope)
        name = alias.this if isinstance(alias, exp.TableAlias) else alias
        items.append(Item(Name.of(name).text if name else column_name(value, context.script), value))
    return items


def _expand_star(context: Context, node: exp.Expr, scope: Scope) -> Iterator[Item]:
    star = node if isinstance(node, exp.Star) else node.expression if isinstance(node, exp.Dot) else node.this
    only_args(star, "except_", "replace")
    variables = _starred(context, node, scope)

    def named(identifier: exp.Expr) -> Variable:
        if found := find_variable(name := Name.of(identifier), variables):
            return found
        raise Error(State.UNDEFINED_COLUMN, f'column "{name.text}" does not exist', None, name.position)

    excluded = [named(column.this) for column in star.args.get("except_") or ()]
    replaced = {named(item.args.get("alias") or item): item.this for item in star.args.get("replace") or ()}
    own = {*scope.variables, *(variable for item in scope.ranges for variable in item.variables)}
    for variable in variables:
        if variable in replaced:
            yield Item(variable.name, bind_expression(context, replaced[variable], scope))
        elif variable not in excluded:
            yield Item(variable.name, variable.reference(local=variable in own))


def _starred(context: Context, node: exp.Expr, scope: Scope) -> Sequence[Variable]:
    if isinstance(node, exp.Star):
        if not scope.variables:
            raise Error(State.SYNTAX_ERROR, "SELECT * needs a table", None, position_of(node))
        return scope.variables
    if isinstance(node, exp.Column):
        parts = node.parts[:-1]
        path = [Name.of(part) for part in parts]
        if item := next(filter(None, (level.find_range(path) for level in scope.levels())), None):
            return item.variables
        if not resolve(path, scope)[0]:
            raise Error(
                State.UNDEFINED_TABLE, f'missing FROM-clause entry for table "{path[-1].text}"', None, path[0].position
            )
        node = exp.Dot(this=exp.column(*reversed(parts)))  # type: ignore[call-overload]
    struct = bind_expression(context, node.this, scope)
    if not isinstance(type_ := infer(struct), StructType):
        raise unsupported(".* on anything but a table or a struct column", position=position_of(node))

    def field(name: str) -> exp.Expr:
        return exp.Dot(this=exp.Paren(this=struct.copy()), expression=nodes.identifier(name))

    return [Variable(part.name, partial(field, part.name), part.type) for part in type_.fields]


def ordinal_of(key: exp.Expr, names: Sequence[str], values: Sequence[object], clause: str) -> int | None:
    """The position, from 1, of the item that a key stands for by number or by name."""
    key = nodes.unwrap(key)
    if isinstance(key, exp.Literal):
        if not key.is_int:
            raise Error(State.SYNTAX_ERROR, f"non-integer constant in {clause}", None, position_of(key))
        if not 0 < int(key.name) <= len(names):
            message = f"{clause} position {key.name} is not in select list"
            raise Error(State.INVALID_COLUMN_REFERENCE, message, None, position_of(key))
        return int(key.name)
    if not isinstance(key, exp.Column) or key.table or key.is_star:
        return None
    wanted = (name := Name.of(key.this)).matches(names)
    found = [index for index, candidate in enumerate(names) if candidate in wanted]
    if any(values[index] != values[found[0]] for index in found[1:]):
        raise Error(State.AMBIGUOUS_COLUMN, f'{clause} "{name.text}" is ambiguous', None, name.position)
    return found[0] + 1 if found else None


def bind_sort_key(context: Context, key: exp.Expr, scope: Scope, items: Sequence[Item], clause: str) -> None:
    """In ORDER BY and DISTINCT ON, a bare name is a select-list item before it is a column."""
    if ordinal := ordinal_of(key, [item.name for item in items], [item.value for item in items], clause):
        key.replace(exp.Literal.number(ordinal))
    else:
        bind_expression(context, key, scope, {item.name: item.value for item in items})


def bind_group_key(context: Context, key: exp.Expr, scope: Scope, items: Sequence[Item]) -> None:
    """In GROUP BY, a bare name is a column before it is a select-list item."""
    if isinstance(key, _GROUPINGS):
        for part in list(key.expressions):
            bind_group_key(context, part, scope, items)
        return
    bare = nodes.unwrap(key)
    is_column = isinstance(bare, exp.Column) and not bare.is_star and find_variable(Name.of(bare.this), scope.variables)
    names, values = [item.name for item in items], [item.value for item in items]
    if not is_column and (ordinal := ordinal_of(key, names, values, "GROUP BY")):
        bare.replace(exp.Literal.number(ordinal))
    else:
        bind_expression(context, key, scope)
