"""substring(s, -1, 3)  ->  frazil_substring(s, -1, 3)

Positions below 1 lie before the text; DuckDB counts them from its end.
"""

from sqlglot import exp

from frazil.errors import unsupported
from frazil.sql.environment import Environment
from frazil.sql.names import position_of
from frazil.sql.nodes import call


def from_start(node: exp.Substring, environment: Environment) -> exp.Expr:
    start, length = node.args.get("start"), node.args.get("length")
    if start is None:
        return node
    if start.is_string:
        raise unsupported("substring with a pattern", "Use regexp_extract.", position_of(node))
    if all(part is None or (isinstance(part, exp.Literal) and part.name != "0") for part in (start, length)):
        return node
    return call("frazil_substring", *(part for part in (node.this, start, length) if part is not None))
