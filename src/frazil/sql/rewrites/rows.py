"""(a, b) = (c, d)  ->  (a = c AND b = d), and likewise <, IN and IS NULL

Within a row, DuckDB takes NULL for a value.
"""

from collections.abc import Sequence

from sqlglot import exp

from frazil.errors import Error, State
from frazil.sql.environment import Environment
from frazil.sql.names import position_of
from frazil.sql.nodes import unwrap

_STRICT: dict[type[exp.Expr], type[exp.Expr]] = {exp.LT: exp.LT, exp.LTE: exp.LT, exp.GT: exp.GT, exp.GTE: exp.GT}
NODES = (*_STRICT, exp.EQ, exp.NEQ, exp.In, exp.Is)


def by_field(node: exp.Expr, environment: Environment) -> exp.Expr:
    left = _fields(node.this)
    if not left:
        return node
    if isinstance(node, exp.Is):
        if not isinstance(node.expression, exp.Null):
            return node
        negate = node.args.get("negate")
        return _joined(exp.And, [exp.Is(this=field, expression=exp.Null(), negate=negate) for field in left])
    others = [_fields(other) for other in (node.expressions if isinstance(node, exp.In) else [node.expression])]
    if not others or not all(others):
        return node
    if any(len(other) != len(left) for other in others):
        raise Error(State.SYNTAX_ERROR, "unequal number of entries in row expressions", None, position_of(node))
    if type(node) not in _STRICT:
        pairs = (zip(left, other, strict=True) for other in others)
        equal = _joined(exp.Or, [_joined(exp.And, [_test(exp.EQ, a, b) for a, b in row]) for row in pairs])
        return exp.Paren(this=exp.Not(this=equal)) if isinstance(node, exp.NEQ) else equal
    *leading, last = zip(left, others[0], strict=True)
    # The first pair that is not equal decides, and a NULL before that leaves it unknown.
    branches = [
        exp.If(this=_test(exp.NullSafeNEQ, _test(exp.EQ, a, b), exp.true()), true=_test(_STRICT[type(node)], a, b))
        for a, b in leading
    ]
    return exp.Case(ifs=branches, default=_test(type(node), *last)) if branches else _test(type(node), *last)


def _fields(node: exp.Expr) -> list[exp.Expr]:
    node = unwrap(node)
    is_row = isinstance(node, exp.Tuple) or (isinstance(node, exp.Anonymous) and node.name.lower() == "row")
    return [exp.Paren(this=field.copy()) for field in node.expressions] if is_row else []


def _test(operator: type[exp.Expr], a: exp.Expr, b: exp.Expr) -> exp.Expr:
    return exp.Paren(this=operator(this=a.copy(), expression=b.copy()))


def _joined(connector: type[exp.Expr], terms: Sequence[exp.Expr]) -> exp.Expr:
    joined = terms[0]
    for term in terms[1:]:
        joined = connector(this=joined, expression=term)
    return exp.Paren(this=joined)
