"""Binds a SELECT, as far as its ORDER BY."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from frazil.errors import Error, State, unsupported
from frazil.planner.calls import bind_as_array
from frazil.planner.clause import PER_ROW, Clause
from frazil.planner.context import Context, count_mark, scan_mark
from frazil.planner.from_clause import add_filter, bind_from
from frazil.planner.grouping import bind_grouping
from frazil.planner.ordering import Item, Rows
from frazil.planner.scope import Scope, Variable, find_variable
from frazil.planner.windows import named_windows
from frazil.sql import syntax
from frazil.sql.bound import Expr, Trait, field_of, traits_of
from frazil.sql.column_names import column_name
from frazil.sql.names import Name
from frazil.sql.spark_names import spark_column_name
from frazil.sql.types import ListType, children


def bind_select(context: Context, select: syntax.Select, outer: Scope, is_sorted: bool) -> Rows:
    first_use = len(context.pins.uses)
    source, scope = bind_from(context, select.sources, outer)
    reads_one_table = source.startswith(f" FROM ({scan_mark(first_use)})") and _is_one_table(select.sources)
    clause = Clause(context, scope, windows=named_windows(select.windows))
    if context.resolver.dialect == "spark":
        items = _spark_items(clause, select.items)
    else:
        items = [item for written in select.items for item in _items(clause, written)]
    if select.items and not items:
        raise Error(State.SYNTAX_ERROR, "EXCLUDE leaves no column", None, select.position)
    if select.where:
        condition = clause.condition(select.where, "WHERE", PER_ROW)
        add_filter(condition, scope)
        source += f" WHERE {condition.sql}"
    grouping, has_sets = bind_grouping(clause, select, items)
    source += grouping
    with_aliases = replace(clause, aliases={item.name: item.value for item in items})
    if select.having:
        having = with_aliases if context.resolver.dialect == "spark" else clause
        source += f" HAVING {having.condition(select.having, 'HAVING', Trait.WINDOW | Trait.SET).sql}"
    if select.qualify:
        source += f" QUALIFY {with_aliases.condition(select.qualify, 'QUALIFY').sql}"
    if reads_one_table and not (grouping or select.having or select.qualify or is_sorted) and _only_counts(select):
        context.pins.uses[first_use].only_counted = True
        # The scan is then empty, but the rest of the query is still checked and run.
        counted = (Expr(f"({i.value.sql} + {count_mark(first_use)})", i.value.type, i.value.traits) for i in items)
        items = [Item(item.name, value) for item, value in zip(items, counted, strict=True)]
    # Whether dropping input rows by an output column's value leaves the other output rows as they were.
    has_windows = traits_of(item.value for item in items) & Trait.WINDOW
    passes_filters = not (has_sets or has_windows or select.qualify or select.distinct_on)
    return Rows(with_aliases, items, source, select.distinct, select.distinct_on, passes_filters)


def _is_one_table(sources: Sequence[syntax.Source]) -> bool:
    return len(sources) == 1 and isinstance(sources[0], syntax.TableName)


def _only_counts(select: syntax.Select) -> bool:
    def counts_rows(call: syntax.Expression) -> bool:
        if not isinstance(call, syntax.Call) or call.name != "count" or call.distinct or call.filter or call.window:
            return False
        return all(isinstance(value, syntax.Value) and value.value is not None for value in call.arguments)

    return bool(select.items) and not select.distinct_on and all(counts_rows(item.value) for item in select.items)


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
                Item(item.alias.text if item.alias else spark_column_name(item.value), clause.bind(item.value))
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
        yield Item(item.alias.text if item.alias else column_name(item.value, clause.names), value)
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
