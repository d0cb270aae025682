"""x = ANY ('{1,2}')  ->  x IN ('1', '2')          x > ALL (list)  ->  x > ALL (SELECT unnest(list))

Drivers send a list as text of no stated type, and each element takes the type of what it is compared with.
"""

from sqlglot import exp

from frazil.sql.array_literals import parse_array
from frazil.sql.environment import Environment
from frazil.sql.nodes import call, unwrap
from frazil.sql.parameters import literal


def any_as_in(node: exp.EQ, environment: Environment) -> exp.Expr:
    if not isinstance(node.expression, exp.Any) or not (listed := unwrap(node.expression.this)).is_string:
        return node
    values = [literal(value) for value in parse_array(listed.name)]
    return exp.Paren(this=exp.In(this=node.this, expressions=values)) if values else exp.false()


def all_of_array(node: exp.Anonymous, environment: Environment) -> exp.Expr:
    lists = (literal(parse_array(part.name)) if part.is_string else part for part in node.expressions)
    return exp.All(this=exp.Select(expressions=[call("unnest", *lists)]))
