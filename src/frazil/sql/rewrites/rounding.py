"""round(n)  ->  (round(n) * CAST(1 AS DECIMAL(1,0))), and likewise trunc and sign

In PostgreSQL these never give an integer, so what they give divides with a fraction.
"""

from sqlglot import exp

from frazil.sql.environment import Environment
from frazil.sql.nodes import cast
from frazil.sql.types import Kind, Primitive


def never_integer(node: exp.Expr, environment: Environment) -> exp.Expr:
    """The factor makes an integer a decimal, and leaves a decimal or a float as it is."""
    return exp.Paren(this=exp.Mul(this=node, expression=cast(exp.Literal.number(1), Primitive(Kind.DECIMAL, 1))))
