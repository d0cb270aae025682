"""SELECT, VALUES and set operations, with the clauses around them."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from frazil.errors import Error, State, unsupported
from frazil.sql import syntax
from frazil.sql.names import Name
from frazil.sql.parsing import calls, operators, primaries, sources
from frazil.sql.parsing.aliases import with_aliases_first
from frazil.sql.parsing.keywords import identifier, sees_bare_alias
from frazil.sql.parsing.reader import Reader
from frazil.sql.syntax import Expression, Query

QUERY_STARTS = ("SELECT", "WITH", "VALUES", "TABLE", "(")
_CONTINUATIONS = ("UNION", "INTERSECT", "EXCEPT", "MINUS", "ORDER", "LIMIT", "OFFSET", "FETCH", ")")
_CHANGES = ("INSERT", "UPDATE", "DELETE", "MERGE")


def sees_bracketed_query(reader: Reader, ahead: int = 0) -> bool:
    """As opposed to an expression or a join that only starts with one, like `((SELECT 1) + 2)`."""
    if reader.peek(ahead).word != "(":
        return False
    while reader.peek(ahead := ahead + 1).word == "(":
        if reader.after_bracket(ahead).word not in _CONTINUATIONS:
            return False
    word = reader.peek(ahead).word
    return word in QUERY_STARTS and (word != "VALUES" or reader.is_spark or reader.peek(ahead + 1).word == "(")


def bracketed_query(reader: Reader) -> Query:
    _, found, _ = reader.expect("("), query(reader), reader.expect(")")
    return found


def query(reader: Reader) -> Query:
    position, ctes, recursive = reader.position, [], False
    if reader.accept("WITH"):
        recursive = bool(reader.accept("RECURSIVE"))
        ctes = reader.separated(lambda: with_query(reader))
    is_bracketed = reader.sees("(")
    found = _chain(reader, ("UNION", "EXCEPT", *["MINUS"] * reader.is_spark), _intersections)
    whole = _limited(reader, _ordered(reader, Query(position, found, ctes, recursive)))
    if reader.sees("FOR"):
        raise unsupported("locking rows with FOR", position=reader.position)
    whole = found if whole.is_bare else replace(whole, body=found.body) if found.is_bare else whole
    return with_aliases_first(whole) if reader.is_spark and not is_bracketed else whole


def with_query(reader: Reader) -> syntax.WithQuery:
    name = identifier(reader)
    has_columns = reader.sees("(") and not (reader.is_spark and sees_bracketed_query(reader))
    alias = syntax.Alias(name, reader.bracketed(reader.name) if has_columns else ())
    if not (reader.is_spark and reader.sees("(")):
        reader.expect("AS")
    materialized = reader.accept("MATERIALIZED", "NOT MATERIALIZED")
    found = syntax.WithQuery(alias, materialized, bracketed_query(reader))
    if clause := reader.sees("SEARCH", "CYCLE"):
        raise unsupported(f"{clause} in a WITH query", position=reader.position)
    return found


def _chain(reader: Reader, words: tuple[str, ...], operand: Callable[[Reader], Query]) -> Query:
    first, steps = operand(reader), []
    while word := reader.accept(*words):
        keeps_duplicates = reader.accept("ALL", "DISTINCT") == "ALL"
        steps.append(
            syntax.SetStep(reader.position, word.replace("MINUS", "EXCEPT"), keeps_duplicates, operand(reader))
        )
    return Query(first.position, syntax.SetOperations(first.position, first, steps)) if steps else first


def _intersections(reader: Reader) -> Query:
    return _chain(reader, ("INTERSECT",), _operand)


def _operand(reader: Reader) -> Query:
    position = reader.position
    if reader.sees("("):
        return bracketed_query(reader)
    if change := reader.sees(*_CHANGES):
        raise unsupported(f"{change} together with WITH", position=position)
    if reader.accept("TABLE"):
        return syntax.select_all(syntax.TableName(position, None, reader.qualified_name()))
    if reader.sees("VALUES"):
        rows = values(reader)
        alias = sources.alias(reader) if reader.is_spark else None
        return syntax.select_all(syntax.Derived(position, alias, rows, False)) if alias else rows
    if not reader.accept("SELECT"):
        raise reader.error("Expected a query.")
    return Query(position, _select(reader, position))


def values(reader: Reader) -> Query:
    def cell() -> Expression:
        return syntax.Default(position) if reader.accept("DEFAULT") else operators.expression(reader)

    def row() -> list[Expression]:
        return reader.bracketed(cell) if reader.sees("(") or not reader.is_spark else [cell()]

    position = reader.position
    reader.expect("VALUES")
    return Query(position, syntax.Values(position, reader.separated(row)))


def _ordered(reader: Reader, found: Query) -> Query:
    position = reader.position
    if reader.accept("ORDER BY ALL"):
        return replace(found, order=[calls.sort_key(reader, syntax.Star(position))], order_all=True)
    if reader.is_spark and reader.accept("DISTRIBUTE BY"):
        reader.separated(lambda: operators.expression(reader))  # there is one partition, so SORT BY orders all rows
    words = ("ORDER BY", "SORT BY", "CLUSTER BY") if reader.is_spark else ("ORDER BY",)
    return replace(found, order=calls.sort_keys(reader)) if reader.accept(*words) else found


def _limited(reader: Reader, found: Query) -> Query:
    allowed = {"LIMIT", "FETCH", "OFFSET"}
    while clause := reader.accept(*allowed):
        allowed -= {"OFFSET"} if clause == "OFFSET" else {"LIMIT", "FETCH"}
        if clause == "OFFSET":
            found = replace(found, offset=operators.expression(reader))
            reader.accept("ROW", "ROWS")
        elif clause == "LIMIT":
            found = found if reader.accept("ALL") else replace(found, limit=operators.expression(reader))
        else:
            reader.expect("FIRST", "NEXT")
            count = syntax.Value(reader.position, 1, None) if reader.sees("ROW", "ROWS") else primaries.primary(reader)
            reader.expect("ROW", "ROWS")
            found = replace(found, limit=count, with_ties=reader.expect("ONLY", "WITH TIES") != "ONLY")
    if found.with_ties and not found.order:
        raise Error(State.SYNTAX_ERROR, "WITH TIES cannot be specified without ORDER BY clause", None, reader.position)
    return found


def _select(reader: Reader, position: int) -> syntax.Select:
    def condition(word: str) -> Expression | None:
        return operators.expression(reader) if reader.accept(word) else None

    def named_window() -> tuple[Name, syntax.Window]:
        name, _ = identifier(reader), reader.expect("AS")
        return name, calls.window(reader)

    distinct_on = reader.bracketed(lambda: operators.expression(reader)) if reader.accept("DISTINCT ON") else ()
    distinct = not distinct_on and reader.accept("DISTINCT", "ALL") == "DISTINCT"
    items = [] if reader.sees("FROM", "WHERE", ")") else reader.separated(lambda: _item(reader))
    if reader.sees("INTO"):
        raise unsupported("SELECT INTO", "Use CREATE TABLE ... AS.", reader.position)
    tables = sources.from_clause(reader) if reader.accept("FROM") else ()
    select = syntax.Select(position, items, tables, condition("WHERE"), distinct=distinct, distinct_on=distinct_on)
    select = _grouped(reader, select) if reader.accept("GROUP BY") else select
    having, qualify = condition("HAVING"), condition("QUALIFY")
    if reader.is_spark and any(isinstance(key, syntax.Grouping) and key.kind for key in select.group):
        # Spark gives no grand total of no rows.
        count, zero = syntax.Call(position, "count", (), star=True), syntax.Value(position, 0, None)
        has_rows = syntax.Operator(position, ">", [count, zero])
        having = syntax.Logical(position, "AND", [having, has_rows]) if having else has_rows
    windows = reader.separated(named_window) if reader.accept("WINDOW") else ()
    return replace(select, having=having, windows=windows, qualify=qualify or condition("QUALIFY"))


def _item(reader: Reader) -> syntax.Item:
    def replacement() -> tuple[Expression, Name]:
        value, _ = operators.expression(reader), reader.expect("AS")
        return value, reader.name()

    position = reader.position
    value = syntax.Star(position) if reader.accept("*") else operators.expression(reader)
    if reader.is_spark and isinstance(value, syntax.Call) and reader.sees("AS (", "("):
        reader.accept("AS")
        return syntax.Item(value, columns=reader.bracketed(reader.name))
    if not isinstance(value, syntax.Star):
        return syntax.Item(value, reader.name() if reader.accept("AS") or sees_bare_alias(reader) else None)
    if reader.sees("EXCLUDE") or (reader.sees("EXCEPT (") and not sees_bracketed_query(reader, 1)):
        reader.take()
        value = replace(value, excluded=reader.bracketed(reader.name) if reader.sees("(") else [reader.name()])
    return syntax.Item(replace(value, replaced=reader.bracketed(replacement)) if reader.accept("REPLACE") else value)


def _grouped(reader: Reader, select: syntax.Select) -> syntax.Select:
    def key() -> Expression:
        position = reader.position
        if reader.accept("( )"):
            return syntax.Grouping(position, "", ())
        if reader.sees("ROLLUP (", "CUBE (", "GROUPING SETS"):
            return syntax.Grouping(position, reader.expect("ROLLUP", "CUBE", "GROUPING SETS"), reader.bracketed(key))
        is_list = reader.sees("(")
        found = operators.expression(reader)
        if reader.is_spark and isinstance(found, syntax.Value) and type(found.value) is not int:
            return syntax.Call(position, "coalesce", [found])  # a constant, where PostgreSQL wants a position
        return syntax.Grouping(position, "", found.fields) if is_list and isinstance(found, syntax.Row) else found

    quantifier = reader.accept("ALL", "DISTINCT")
    if quantifier == "ALL" and not (sees_bare_alias(reader) or reader.sees("(")):
        return replace(select, group_all=True)
    keys = reader.separated(key)
    if reader.is_spark and (kind := reader.accept("WITH ROLLUP", "WITH CUBE")):
        keys = [syntax.Grouping(select.position, kind.removeprefix("WITH "), keys)]
    elif reader.is_spark and reader.sees("GROUPING SETS"):
        keys = [key()]
    if reader.is_spark and isinstance(keys[0], syntax.Grouping):
        select = replace(select, items=syntax.rewritten(select.items, partial(_with_all_keys, keys[0])))
    return replace(select, group=keys, group_distinct=quantifier == "DISTINCT")


def _with_all_keys(grouping: syntax.Grouping, node: object) -> Expression | None:
    is_bare = isinstance(node, syntax.Call) and node.name == "grouping_id" and not node.arguments
    if is_bare and grouping.kind in ("ROLLUP", "CUBE"):
        return syntax.Call(grouping.position, "grouping_id", grouping.parts)
    return None
