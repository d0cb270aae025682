"""The name that PostgreSQL gives to a result column with no alias."""

from collections.abc import Mapping

from frazil.sql import syntax

ANONYMOUS = "?column?"


def column_name(node: syntax.Expression, found: Mapping[int, str]) -> str:
    """`found` has the names that only the binder knows, of columns and subqueries, by the `id` of their nodes."""
    return _strong_name(node, found) or _weak_name(node)


def _strong_name(node: syntax.Expression | None, found: Mapping[int, str]) -> str | None:
    match node:
        case _ if id(node) in found:
            return found[id(node)]
        case syntax.Call(label=None):
            return node.name
        case syntax.Call():
            return _strong_name(node.arguments[0], found)
        case syntax.Cast() | syntax.Collate():
            return _strong_name(node.operand, found)
        case syntax.FieldOf():
            return node.name.text
        case syntax.Case():
            return _strong_name(node.otherwise, found)
        case syntax.Subquery():
            return node.kind
        case syntax.ArrayOf() | syntax.Row():
            return "row" if isinstance(node, syntax.Row) else "array"
    return None


def _weak_name(node: syntax.Expression) -> str:
    match node:
        case syntax.Cast():
            return node.to.label
        case syntax.Case():
            return "case"
        case syntax.Collate():
            return _weak_name(node.operand)
        case syntax.Call():
            return _weak_name(node.arguments[0])
    return ANONYMOUS
