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


class Slot:
    """Where a node stands. It stays valid when the node is moved into its own replacement."""

    def __init__(self, node: exp.Expr) -> None:
        self._node, self._parent, self._key, self._index = node, node.parent, node.arg_key, node.index

    def fill(self, new: exp.Expr) -> None:
        parent, key = self._parent, self._key
        if new is self._node or parent is None or key is None:
            return
        if self._index is None:
            parent.set(key, new)
            return
        # sqlglot's own `set` renumbers the whole list, which is quadratic over a long one.
        parent.args[key][self._index] = new
        new.parent, new.arg_key, new.index = parent, key, self._index
        parent.set("", None)  # drops cached hashes


def unwrap(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Paren):
        node = node.this
    return node
