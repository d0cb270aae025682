"""Builders for the nodes that the binder and the rewrites put into trees."""

from sqlglot import exp

from frazil.sql.type_names import duckdb_type
from frazil.sql.types import Type


def identifier(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=True)


def column(relation: str, name: str) -> exp.Column:
    return exp.Column(this=identifier(name), table=identifier(relation))


def call(name: str, *arguments: exp.Expr) -> exp.Anonymous:
    """A DuckDB function, written out as it is named here."""
    return exp.Anonymous(this=name, expressions=list(arguments))


def typed(node: exp.Expr, type_: Type | None) -> exp.Expr:
    node.meta["type"] = type_
    return node


def cast(node: exp.Expr, type_: Type) -> exp.Expr:
    """A cast that no rewrite and no translation of types will change."""
    written = exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=duckdb_type(type_))
    return typed(exp.Cast(this=node, to=written), type_)


def unwrap(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Paren):
        node = node.this
    return node
