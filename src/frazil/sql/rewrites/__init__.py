"""Rewrites that give a bound tree PostgreSQL's meaning when DuckDB runs it. One rule to a file."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlglot import exp

from frazil.sql.environment import Environment
from frazil.sql.nodes import Slot
from frazil.sql.rewrites import (
    array_length,
    casts,
    connection_values,
    extract,
    intervals,
    json_keys,
    like,
    percentiles,
    quantifiers,
    rounding,
    rows,
    similar_to,
    substring,
    sums,
    time_formats,
)

# A rule returns the node to stand in the place of the one that it was given, which may be that very node.
Rule = Callable[[Any, Environment], exp.Expr]

# A call that sqlglot has no node for goes by its name.
_RULES: Sequence[tuple[tuple[type[exp.Expr] | str, ...], Rule]] = (
    (connection_values.NODES, connection_values.pin),
    ((exp.Cast, exp.TryCast), casts.convert),
    ((exp.Extract,), extract.as_numeric),
    ((exp.JSONExtract, exp.JSONExtractScalar), json_keys.as_pointer),
    ((exp.Like, exp.ILike), like.default_escape),
    ((exp.EQ,), quantifiers.any_as_in),
    (("all",), quantifiers.all_of_array),
    (rows.NODES, rows.by_field),
    ((exp.ArraySize,), array_length.null_if_empty),
    ((exp.Div,), intervals.divide),
    ((exp.WithinGroup, exp.Median), percentiles.interpolate_as_float),
    ((exp.Round, exp.Trunc, exp.Sign), rounding.never_integer),
    ((exp.SimilarTo,), similar_to.as_regex),
    ((exp.Substring,), substring.from_start),
    ((exp.Sum, exp.Filter, exp.Window), sums.widen),
    (("frazil_to_char", "frazil_to_date", "frazil_to_timestamp"), time_formats.translate),
)
_BY_NODE = {node: [rule for others, rule in _RULES if node in others] for nodes, _ in _RULES for node in nodes}


def rewrite(tree: exp.Expr, environment: Environment) -> None:
    """In place, children first. The root is a query, which no rule replaces."""
    for node in reversed(list(tree.walk())):
        for rule in _BY_NODE.get(node.name.lower() if isinstance(node, exp.Anonymous) else type(node), ()):
            slot = Slot(node)
            if (replacement := rule(node, environment)) is not node:
                slot.fill(replacement)
                break
