"""extract(year FROM d)  ->  CAST(extract(year FROM d) AS DECIMAL(18,0))

The result is numeric in PostgreSQL, so it divides with a fraction, and seconds keep theirs.
"""

from sqlglot import exp

from frazil.sql.environment import Environment
from frazil.sql.nodes import cast
from frazil.sql.types import Kind, Primitive

_PER_MICROSECOND = {"second": "0.000001", "millisecond": "0.001"}


def as_numeric(node: exp.Extract, environment: Environment) -> exp.Expr:
    unit = node.this.name.lower().removesuffix("s")
    if unit in ("epoch", "julian"):
        return node
    whole = cast(node, Primitive(Kind.DECIMAL, 18))
    if unit not in _PER_MICROSECOND:
        return whole
    node.set("this", exp.Var(this="MICROSECOND"))
    factor = _PER_MICROSECOND[unit]
    return cast(
        exp.Mul(this=whole, expression=exp.Literal.number(factor)), Primitive(Kind.DECIMAL, 18, len(factor) - 2)
    )
