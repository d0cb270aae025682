"""array_length(a, 1)  ->  nullif(array_length(a, 1), 0)     in PostgreSQL an empty array has no dimensions"""

from sqlglot import exp

from frazil.sql.environment import Environment
from frazil.sql.nodes import call


def null_if_empty(node: exp.ArraySize, environment: Environment) -> exp.Expr:
    return call("nullif", node, exp.Literal.number(0))
