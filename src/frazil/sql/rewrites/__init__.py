"""Rewrites that give a bound tree PostgreSQL's meaning when DuckDB runs it. One rule to a file."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlglot import exp

from frazil.sql.environment import Environment
from frazil.sql.rewrites import casts, connection_values, extract, like, similar_to, substring, sums

# A rule returns the node to stand in the place of the one that it was given, which may be that very node.
Rule = Callable[[Any, Environment], exp.Expr]

_RULES: Sequence[tuple[tuple[type[exp.Expr], ...], Rule]] = (
    (connection_values.NODES, connection_values.pin),
    ((exp.Cast, exp.TryCast), casts.convert),
    ((exp.Extract,), extract.as_numeric),
    ((exp.Like, exp.ILike), like.default_escape),
    ((exp.SimilarTo,), similar_to.as_regex),
    ((exp.Substring,), substring.from_start),
    ((exp.Sum, exp.Filter, exp.Window), sums.widen),
)
_BY_NODE = {node: rule for nodes, rule in _RULES for node in nodes}


def rewrite(tree: exp.Expr, environment: Environment) -> None:
    """In place, children first. The root is a query, which no rule replaces."""
    for node in reversed([node for node in tree.walk() if type(node) in _BY_NODE]):
        parent, key, index = node.parent, node.arg_key, node.index
        replacement = _BY_NODE[type(node)](node, environment)
        if replacement is not node and parent is not None and key is not None:
            parent.set(key, replacement, index)
