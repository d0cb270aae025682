"""Parses a query, wherever in a statement it stands."""

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from frazil.errors import Error, State, unsupported
from frazil.sql.ast import Query
from frazil.sql.reader import Reader, parse_tree
from frazil.sql.script import Statement

QUERY_STARTS = ("SELECT", "WITH", "VALUES", "TABLE", "(")


def parse_query(statement: Statement) -> Query:
    reader = Reader(statement)
    if not reader.sees(*QUERY_STARTS):
        raise reader.error("Expected a query.")
    tree = parse_tree(statement)
    if isinstance(tree, exp.DML):
        raise unsupported(f"WITH before {tree.key.upper()}", position=reader.position)
    if not isinstance(tree, exp.Query | exp.Values):
        raise reader.error("Expected a query.")
    _require_join_conditions(tree, statement)
    return Query(tree, statement)


def _require_join_conditions(tree: exp.Expr, statement: Statement) -> None:
    """sqlglot parses `a JOIN b` as `a, b`, which would turn a forgotten ON into a cross join."""
    keywords = [token for token in statement.tokens if token.token_type is TokenType.JOIN]
    marks = ("side", "kind", "method", "on", "using")
    if keywords and len(keywords) > sum(any(map(join.args.get, marks)) for join in tree.find_all(exp.Join)):
        raise Error(State.SYNTAX_ERROR, "JOIN needs ON or USING", None, keywords[-1].start + 1)
