"""Spark's PIVOT and UNPIVOT, which become subqueries."""

from msgspec import Struct
from msgspec.structs import replace

from frazil.errors import unsupported
from frazil.sql import syntax
from frazil.sql.dialects import is_spark_aggregate
from frazil.sql.names import Name
from frazil.sql.parsing import operators, sources
from frazil.sql.parsing.keywords import sees_bare_alias
from frazil.sql.parsing.reader import Reader
from frazil.sql.spark_names import spark_column_name
from frazil.sql.syntax import Expression, Item, Source
from frazil.sql.types import BOOLEAN, STRING


def pivoted(reader: Reader, source: Source) -> Source:
    position = reader.position
    select = _pivot(reader, source) if reader.expect("PIVOT", "UNPIVOT") == "PIVOT" else _unpivot(reader, source)
    reader.expect(")")
    return syntax.Derived(position, sources.alias(reader), syntax.Query(position, select), False)


def _named(reader: Reader) -> tuple[Expression, str]:
    value = operators.expression(reader)
    if reader.accept("AS") or sees_bare_alias(reader):
        return value, reader.string() if reader.sees_string() else reader.name().text
    return value, "null" if isinstance(value, syntax.Value) and value.value is None else spark_column_name(value)


def _pivot(reader: Reader, source: Source) -> syntax.Select:
    """The columns that it does not mention are the groups, and each value filters the aggregates."""
    position = reader.position
    reader.expect("(")
    aggregates, _ = reader.separated(lambda: _named(reader)), reader.expect("FOR")
    key, _ = operators.arithmetic(reader), reader.expect("IN")
    items, mentioned = [], dict[str, Name]()

    def note(node: Struct) -> None:
        if isinstance(node, syntax.ColumnName):
            mentioned[node.path[-1].text.lower()] = node.path[-1]

    syntax.rewritten([key, *(aggregate for aggregate, _ in aggregates)], note)
    for value, label in reader.bracketed(lambda: _named(reader)):
        chosen = syntax.Logical(position, "NOT", [syntax.Distinct(position, key, value)])
        for aggregate, name in aggregates:
            items.append(Item(_only_of(aggregate, chosen), Name(f"{label}_{name}" if aggregates[1:] else label)))
    groups = Item(syntax.Star(position, excluded=list(mentioned.values())))
    return syntax.Select(position, [groups, *items], [source], group_all=True)


def _only_of(aggregate: Expression, chosen: Expression) -> Expression:
    """NULL where no row is chosen, even for a count."""

    def filtered(node: Struct) -> Expression | None:
        if not isinstance(node, syntax.Call) or not is_spark_aggregate(node.name):
            return None
        return replace(node, filter=syntax.Logical(at, "AND", [node.filter, chosen]) if node.filter else chosen)

    at = aggregate.position
    return syntax.Case(at, None, [(syntax.Call(at, "bool_or", [chosen]), syntax.rewritten(aggregate, filtered))], None)


def _unpivot(reader: Reader, source: Source) -> syntax.Select:
    position, keeps_nulls = reader.position, reader.accept("INCLUDE NULLS", "EXCLUDE NULLS") == "INCLUDE NULLS"
    reader.expect("(")
    if reader.sees("("):
        raise unsupported("UNPIVOT into several value columns", position=reader.position)
    value, _, label, _ = reader.name(), reader.expect("FOR"), reader.name(), reader.expect("IN")
    columns = reader.bracketed(lambda: _named(reader))
    cells = [cell for column, name in columns for cell in (syntax.Value(position, name, STRING), column)]
    stack = syntax.Call(position, "stack", [syntax.Value(position, len(columns), None), *cells])
    rows = syntax.Functions(position, syntax.Alias(table := Name("unpivoted"), [label, value]), [stack])
    join = syntax.Join(position, None, source, rows, "INNER", on=syntax.Value(position, True, BOOLEAN))
    is_known = syntax.IsTest(position, syntax.ColumnName(position, (table, value)), "NULL", negated=True)
    star = syntax.Star(position, excluded=[c.path[-1] for c, _ in columns if isinstance(c, syntax.ColumnName)])
    return syntax.Select(position, [Item(star)], [join], None if keeps_nulls else is_known)
