"""percentile_cont(p) WITHIN GROUP (ORDER BY x)  ->  quantile_cont((x) * 1e0, p ORDER BY ...); likewise median

DuckDB rounds what it interpolates between two decimals to their scale.
"""

from sqlglot import exp

from frazil.sql.environment import Environment
from frazil.sql.inference import infer
from frazil.sql.nodes import call
from frazil.sql.types import Kind, kind_of


def interpolate_as_float(node: exp.WithinGroup | exp.Median, environment: Environment) -> exp.Expr:
    if isinstance(node, exp.Median):
        node.set("this", _as_float(node.this))
    elif isinstance(node.this, exp.PercentileCont | exp.PercentileDisc):
        # sqlglot's translation of these fails unless the fraction is a literal.
        key, name = node.expression.expressions[0], "quantile_disc"
        if isinstance(node.this, exp.PercentileCont):
            key.set("this", _as_float(key.this))
            name = "quantile_cont"
        return call(name, key.this.copy(), exp.Order(this=node.this.this, expressions=node.expression.expressions))
    return node


def _as_float(value: exp.Expr) -> exp.Expr:
    if kind_of(infer(value)) not in (None, Kind.DECIMAL):
        return value
    return exp.Mul(this=exp.Paren(this=value), expression=exp.Literal(this="1e0", is_string=False))
