"""Binds a FROM clause: its joins, and which tables each condition may filter."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from frazil.errors import Error, State, unsupported
from frazil.planner.context import Context, only_args
from frazil.planner.expressions import bind_expression
from frazil.planner.ranges import bind_range, range_scope, renamed_variables
from frazil.planner.scope import Filter, Range, Scope, Variable, find_variable
from frazil.sql.names import Name, position_of

_JOIN_WORDS = ("side", "kind", "method", "on", "using")


def bind_from(context: Context, select: exp.Select, outer: Scope) -> Scope:
    if not select.args.get("from_"):
        if select.args.get("joins"):
            raise Error(State.SYNTAX_ERROR, "JOIN needs a FROM clause", None, position_of(select))
        return Scope(parent=outer)
    source = select.args["from_"]
    bound, scope = _bind_joined(context, source.this, select.args.get("joins") or (), Scope(parent=outer))
    source.set("this", bound)
    return scope


def add_filter(clause: exp.Expr, key: str, variables: Sequence[Variable], ranges: Sequence[Range]) -> None:
    visible = (*variables, *(variable for item in ranges for variable in item.variables))
    for use in {origin.use for variable in visible for origin in variable.origins}:
        use.filters.append(Filter(clause, key))


def _bind_joined(context: Context, first: exp.Expr, joins: Sequence[exp.Expr], before: Scope) -> tuple[exp.Expr, Scope]:
    """A comma binds looser than JOIN. `before` is what a LATERAL item may see, besides the items here."""
    bound, current = _bind_item(context, first, before)
    done = Scope(parent=before.parent)
    for join in joins:
        only_args(join, "this", *_JOIN_WORDS)
        item, right = _bind_item(context, join.this, before.beside(done).beside(current))
        join.set("this", item)
        if any(map(join.args.get, _JOIN_WORDS)):
            current = _bind_join(context, join, current, right)
        else:
            done, current = done.beside(current), right
    return bound, done.beside(current)


def _bind_item(context: Context, node: exp.Expr, before: Scope) -> tuple[exp.Expr, Scope]:
    if joins := node.args.pop("joins", None):
        bound, scope = _bind_joined(context, node, joins, before)
        bound = exp.Subquery(this=bound) if bound.args.get("joins") else bound
        bound.set("joins", joins)
        return exp.Subquery(this=bound), scope
    if _is_bracketed_join(node):
        only_args(node, "this", "alias")
        bound, scope = _bind_item(context, node.this, before)
        if alias := node.args.get("alias"):
            scope = range_scope((Name.of(alias.this).text,), renamed_variables(scope.variables, alias), before)
        return bound, scope
    return bind_range(context, node, before)


def _is_bracketed_join(node: exp.Expr) -> bool:
    if not isinstance(node, exp.Subquery) or isinstance(node.this, exp.Select):
        return False
    return isinstance(node.this, exp.Table) or bool(node.this.args.get("joins")) or _is_bracketed_join(node.this)


def _bind_join(context: Context, join: exp.Expr, left: Scope, right: Scope) -> Scope:
    side, kind, method = (join.text(key).upper() for key in ("side", "kind", "method"))
    if kind not in ("", "INNER", "OUTER", "CROSS") or method not in ("", "NATURAL"):
        raise unsupported(f"{method or kind} JOIN", position=position_of(join))
    both, pairs = left.beside(right), _using_pairs(join, left, right)
    if method or pairs:
        tests = [exp.EQ(this=a.reference(), expression=b.reference()) for a, b in pairs]
        join.set("on", exp.and_(*tests, copy=False) if tests else exp.true())
        join.set("using", None)
        join.set("method", None)
    elif on := join.args.get("on"):
        bind_expression(context, on, both)
        # The kept side of an outer join keeps its rows whatever the condition says.
        for scope in {"": (left, right), "LEFT": (right,), "RIGHT": (left,)}.get(side, ()):
            add_filter(join, "on", scope.variables, scope.ranges)
    elif kind != "CROSS":
        raise Error(State.SYNTAX_ERROR, "JOIN needs ON or USING", None, position_of(join))
    merged = [_merged(a, b, side) for a, b in pairs]
    paired = {variable for pair in pairs for variable in pair}
    left, right = (replace(s, variables=[v for v in s.variables if v not in paired]) for s in (left, right))
    left = left.null_extended() if side in ("RIGHT", "FULL") else left
    joined = left.beside(right.null_extended() if side in ("LEFT", "FULL") else right)
    return replace(joined, variables=[*merged, *joined.variables])


def _using_pairs(join: exp.Expr, left: Scope, right: Scope) -> list[tuple[Variable, Variable]]:
    names = [
        Name.of(column.this if isinstance(column, exp.Column) else column) for column in join.args.get("using") or ()
    ]
    if join.args.get("method"):
        names = [Name(v.name) for v in left.variables if any(v.name == other.name for other in right.variables)]
    pairs = []
    for name in names:
        a, b = find_variable(name, left.variables), find_variable(name, right.variables)
        if a is None or b is None:
            message = (
                f'column "{name.text}" specified in USING clause does not exist in {"right" if a else "left"} table'
            )
            raise Error(State.UNDEFINED_COLUMN, message, None, name.position)
        pairs.append((a, b))
    return pairs


def _merged(left: Variable, right: Variable, side: str) -> Variable:
    if side != "FULL":
        return right if side == "RIGHT" else left

    def either() -> exp.Expr:
        return exp.Coalesce(this=left.emit(), expressions=[right.emit()])

    return Variable(left.name, either, left.type if left.type == right.type else None)
