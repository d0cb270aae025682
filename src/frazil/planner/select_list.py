"""Binds a select list, with its stars expanded."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from frazil.errors import Error, State, unsupported
from frazil.planner.calls import bind_as_array
from frazil.planner.clause import Clause
from frazil.planner.ordering import Item
from frazil.planner.scope import Variable, find_variable
from frazil.sql import syntax
from frazil.sql.bound import Expr, Trait, field_of
from frazil.sql.column_names import column_name
from frazil.sql.names import Name
from frazil.sql.spark_names import spark_column_name
from frazil.sql.types import ListType, children


def bind_items(clause: Clause, written: Sequence[syntax.Item]) -> list[Item]:
    if clause.resolver.dialect == "spark":
        return _spark_items(clause, written)
    return [item for one in written for item in _items(clause, one)]


def _spark_items(clause: Clause, written: Sequence[syntax.Item]) -> list[Item]:
    """An item can name the aliases before it, and a generator gives all its columns."""
    items, aliases, generators = list[Item](), dict[str, Expr](), 0
    clause = replace(clause, aliases=aliases)
    for item in written:
        if isinstance(item.value, syntax.Call) and clause.resolver.returns_sets(item.value.name):
            items += _generated(clause, item.value, [item.alias] if item.alias else item.columns)
            if (generators := generators + 1) > 1:
                raise unsupported("a second generator in one SELECT", "Use LATERAL VIEW.", item.value.position)
        elif item.columns:
            raise Error(State.SYNTAX_ERROR, "only a generator can have a list of aliases", None, item.value.position)
        elif isinstance(item.value, syntax.Star):
            items += _items(clause, item)
        else:
            items.append(
                Item(
                    item.alias.text if item.alias else spark_column_name(item.value),
                    clause.bind(item.value),
                    item.value,
                )
            )
            if item.alias and not items[-1].value.traits & Trait.VOLATILE:
                aliases[item.alias.text] = items[-1].value
    return items


def _generated(clause: Clause, call: syntax.Call, aliases: Sequence[Name]) -> list[Item]:
    rows, _ = bind_as_array(clause, call)
    assert isinstance(rows.type, ListType)
    row = Expr(f"unnest({rows.sql})", rows.type.element.type, rows.traits)
    columns = [(f.name, field_of(row, f.name, f.type)) for f in children(row.type)] or [(call.name, row)]
    if aliases and len(aliases) != len(columns):
        message = f"{call.name} gives {len(columns)} columns, but has {len(aliases)} aliases"
        raise Error(State.SYNTAX_ERROR, message, None, call.position)
    return [Item(aliases[index].text if aliases else name, value) for index, (name, value) in enumerate(columns)]


def _items(clause: Clause, item: syntax.Item) -> Iterator[Item]:
    if not isinstance(star := item.value, syntax.Star):
        value = clause.bind(item.value)
        yield Item(item.alias.text if item.alias else column_name(item.value, clause.names), value, item.value)
        return
    columns = clause.starred(star)
    variables = [Variable(name, str, value.type) for value, name in columns]

    def named(name: Name) -> Variable:
        if found := find_variable(name, variables):
            return found
        raise Error(State.UNDEFINED_COLUMN, f'column "{name.text}" does not exist', None, name.position)

    excluded = [named(name) for name in star.excluded]
    replaced = {named(name): clause.bind(value) for value, name in star.replaced}
    for variable, (value, name) in zip(variables, columns, strict=True):
        if variable not in excluded:
            yield Item(name, replaced.get(variable, value))
