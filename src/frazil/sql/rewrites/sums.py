"""sum(int)  ->  CAST(sum(int) AS BIGINT)          sum(other)  ->  (sum(other) * CAST(1 AS DECIMAL(1,0)))

DuckDB sums all integers to a HUGEINT, which divides as an integer. In PostgreSQL a sum of bigints is numeric.
"""

from sqlglot import exp

from frazil.sql.environment import Environment
from frazil.sql.inference import summand_type
from frazil.sql.nodes import cast
from frazil.sql.rewrites.rounding import never_integer
from frazil.sql.types import LONG, Kind, kind_of

_WRAPPERS = (exp.Filter, exp.Window)


def widen(node: exp.Expr, environment: Environment) -> exp.Expr:
    """Acts on the whole of `sum(x) FILTER (...) OVER (...)`."""
    total = node
    while isinstance(total, _WRAPPERS):
        total = total.this
    if not isinstance(total, exp.Sum) or (isinstance(node.parent, _WRAPPERS) and node.arg_key == "this"):
        return node
    kind = kind_of(summand_type(total))
    if kind in (Kind.SMALLINT, Kind.INT):
        return cast(node, LONG)
    return never_integer(node, environment) if kind in (None, Kind.LONG) else node
