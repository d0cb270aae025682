"""s SIMILAR TO 'a%(b|c).'  ->  regexp_full_match(s, '(?s)a.*(b|c)\\.')     DuckDB takes the pattern for a regex"""

import re

from sqlglot import exp

from frazil.errors import unsupported
from frazil.sql.environment import Environment
from frazil.sql.names import position_of
from frazil.sql.nodes import call

_PIECE = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|[^\]])*\]|[%_.^$]", re.DOTALL)
_MEANING = {"%": ".*", "_": ".", ".": r"\.", "^": r"\^", "$": r"\$"}


def as_regex(node: exp.SimilarTo, environment: Environment) -> exp.Expr:
    if not node.expression.is_string or isinstance(node.parent, exp.Escape):
        raise unsupported("SIMILAR TO with ESCAPE or with a computed pattern", position=position_of(node))
    regex = _PIECE.sub(lambda piece: _MEANING.get(piece[0], piece[0]), node.expression.name)
    test = call("regexp_full_match", node.this, exp.Literal.string(f"(?s){regex}"))
    return exp.Not(this=test) if node.args.get("negate") else test
