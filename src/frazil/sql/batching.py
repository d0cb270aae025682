"""Folds many runs of one INSERT ... VALUES into a single statement."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from frazil.sql import ast
from frazil.sql.parameters import substitute


def as_one_insert(statement: ast.Parsed, parameter_sets: Sequence[Sequence[object]]) -> ast.Insert | None:
    """None if the statement is anything else, or if one run could see the rows of another."""
    if not isinstance(statement, ast.Insert) or not parameter_sets:
        return None
    values = statement.query.tree
    is_plain = isinstance(values, exp.Values) and not any(map(values.args.get, ("order", "limit", "offset")))
    if not is_plain or values.find(exp.Query):
        return None
    rows = [row for parameters in parameter_sets for row in substitute(values.copy(), parameters).expressions]
    return replace(statement, query=replace(statement.query, tree=exp.Values(expressions=rows)))
