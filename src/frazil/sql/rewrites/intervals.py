"""interval / n  ->  "/"(interval, n)     with integer division on, DuckDB has no such operator"""

from sqlglot import exp

from frazil.sql.environment import Environment
from frazil.sql.inference import infer
from frazil.sql.nodes import call, typed
from frazil.sql.types import Kind, kind_of


def divide(node: exp.Div, environment: Environment) -> exp.Expr:
    if kind_of(type_ := infer(node.this)) is not Kind.INTERVAL:
        return node
    return typed(call('"/"', node.this, node.expression), type_)
