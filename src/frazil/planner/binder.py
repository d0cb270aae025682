"""Binds a query: names are resolved by PostgreSQL's rules, and each table is pinned.

The tree that comes back names only tables that were resolved here and functions on the list. Every column in it is
qualified by an alias that is unique in the statement, which leaves DuckDB no name to resolve in a way of its own.
"""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from frazil.errors import Error, State, unsupported
from frazil.planner.context import BoundQuery, Context, only_args
from frazil.planner.expressions import bind_expression
from frazil.planner.from_clause import add_filter, bind_from
from frazil.planner.ranges import renamed
from frazil.planner.scope import Aliases, Cte, Output, Scope, origins_of
from frazil.planner.select_list import Item, bind_group_key, bind_items, bind_sort_key, ordinal_of
from frazil.sql import nodes
from frazil.sql.inference import infer
from frazil.sql.names import Name, position_of

_MODIFIERS = ("with_", "order", "limit", "offset")
_SELECT_CLAUSES = ("expressions", "distinct", "from_", "joins", "where", "group", "having", "windows", "qualify")


def bind_query(context: Context, node: exp.Expr, outer: Scope) -> BoundQuery:
    while isinstance(node, exp.Subquery) and not any(map(node.args.get, _MODIFIERS)):
        only_args(node, "this")
        node = node.this
    if with_ := node.args.get("with_"):
        outer = _bind_ctes(context, with_, outer)
    if isinstance(node, exp.Select):
        bound = _bind_select(context, node, outer)
    else:
        bound = _bind_compound(context, node, outer)
        _bind_output_order(bound)
    if _bind_limits(context, bound.tree, outer):
        # A filter applied before a limit would let other rows through.
        return BoundQuery(bound.tree, [replace(output, origins=()) for output in bound.outputs])
    return bound


def _bind_compound(context: Context, node: exp.Expr, outer: Scope) -> BoundQuery:
    if isinstance(node, exp.SetOperation):
        return _bind_set_operations(context, node, outer)
    if isinstance(node, exp.Values):
        only_args(node, "expressions", *_MODIFIERS)
        inner = _bind_values(context, node, outer)
    elif isinstance(node, exp.Subquery):
        only_args(node, "this", *_MODIFIERS)
        inner = bind_query(context, node.this, outer)
    else:
        raise unsupported(f"{node.key.upper()} inside a query", position=position_of(node))
    columns = [nodes.identifier(output.alias) for output in inner.outputs]
    alias = exp.TableAlias(this=nodes.identifier(context.pins.aliases.fresh("rows")), columns=columns)
    source = inner.tree if isinstance(inner.tree, exp.Values) else exp.Subquery(this=inner.tree)
    source.set("alias", alias)
    modifiers = {key: node.args.get(key) for key in _MODIFIERS}
    return BoundQuery(exp.Select(expressions=[exp.Star()], from_=exp.From(this=source), **modifiers), inner.outputs)


def _bind_values(context: Context, node: exp.Values, outer: Scope) -> BoundQuery:
    scope = Scope(parent=outer)
    rows = [bind_expression(context, row, scope).expressions for row in list(node.expressions)]
    if not rows[0] or any(len(row) != len(rows[0]) for row in rows):
        raise Error(State.SYNTAX_ERROR, "VALUES lists must all be the same length", None, position_of(node))
    outputs = []
    for number, cells in enumerate(zip(*rows, strict=True), 1):
        types = {infer(cell) for cell in cells if not isinstance(cell, exp.Null)}
        outputs.append(Output(f"column{number}", f"column{number}", types.pop() if len(types) == 1 else None))
    return BoundQuery(exp.Values(expressions=node.expressions), outputs)


def _bind_set_operations(context: Context, root: exp.SetOperation, outer: Scope) -> BoundQuery:
    """In a loop, because generated SQL chains hundreds of them."""
    chain = [root]
    while isinstance(chain[-1].this, exp.SetOperation) and not any(map(chain[-1].this.args.get, _MODIFIERS)):
        chain.append(chain[-1].this)

    def branch(operation: exp.Expr, side: str) -> Sequence[Output]:
        bracketed = isinstance(operation.args[side], exp.Subquery)
        bound = bind_query(context, operation.args[side], outer)
        operation.set(side, exp.Subquery(this=bound.tree) if bracketed else bound.tree)
        return bound.outputs

    outputs = branch(chain[-1], "this")
    for operation in reversed(chain):
        only_args(operation, "this", "expression", "distinct", *_MODIFIERS)
        position = position_of(operation.expression)
        others = branch(operation, "expression")
        if len(others) != len(outputs):
            message = f"each {operation.key.upper()} query must have the same number of columns"
            raise Error(State.SYNTAX_ERROR, message, None, position)
        outputs = [_combined(left, right) for left, right in zip(outputs, others, strict=True)]
    if not all(isinstance(operation, exp.Union) for operation in chain):
        outputs = [replace(output, origins=()) for output in outputs]
    return BoundQuery(root, outputs)


def _combined(left: Output, right: Output) -> Output:
    """Branches of different types are converted, and then compare differently from what their tables hold."""
    if left.type is None or left.type != right.type:
        return Output(left.name, left.alias)
    return replace(left, origins=left.origins + right.origins)


def _bind_output_order(bound: BoundQuery) -> None:
    """ORDER BY after a set operation or a closing bracket sees nothing but the output columns."""
    order = bound.tree.args.get("order")
    if order is None:
        return
    names = [output.name for output in bound.outputs]
    for key in order.expressions:
        only_args(key, "this", "desc", "nulls_first")
        if not (ordinal := ordinal_of(key.this, names, range(len(names)), "ORDER BY")):
            raise unsupported(
                "ordering this query by anything but its columns' names or numbers", None, position_of(key)
            )
        key.set("this", exp.Literal.number(ordinal))


def _bind_select(context: Context, node: exp.Select, outer: Scope) -> BoundQuery:
    only_args(node, *_SELECT_CLAUSES, *_MODIFIERS)
    if not node.expressions:
        raise Error(State.SYNTAX_ERROR, "SELECT needs at least one column", None, position_of(node) or 1)
    uses_before = len(context.pins.uses)
    scope = bind_from(context, node, outer)
    from_uses = context.pins.uses[uses_before:]
    items = bind_items(context, list(node.expressions), scope)
    if not items:
        raise Error(State.SYNTAX_ERROR, "EXCLUDE leaves no column", None, position_of(node))
    if where := node.args.get("where"):
        bind_expression(context, where.this, scope)
        add_filter(where, "this", scope.variables, scope.ranges)
    _bind_grouping(context, node, scope, items)
    _bind_ordering(context, node, scope, items)
    if len(from_uses) == 1 and _only_counts(node, items):
        from_uses[0].only_counted, node.meta["counts"] = True, uses_before
    aliases, transparent = Aliases(), _passes_filters(node, items)
    outputs = [
        Output(item.name, aliases.fresh(item.name), infer(item.value), origins_of(item.value) if transparent else ())
        for item in items
    ]
    named = zip(items, outputs, strict=True)
    node.set(
        "expressions", [exp.Alias(this=item.value, alias=nodes.identifier(output.alias)) for item, output in named]
    )
    return BoundQuery(node, outputs)


def _bind_grouping(context: Context, node: exp.Select, scope: Scope, items: Sequence[Item]) -> None:
    if group := node.args.get("group"):
        only_args(group, "expressions", "all")
        for key in list(group.expressions):
            bind_group_key(context, key, scope, items)
    for clause in (node.args.get("having"), node.args.get("qualify")):
        if clause:
            aliases = {item.name: item.value for item in items} if isinstance(clause, exp.Qualify) else {}
            bind_expression(context, clause.this, scope, aliases)
    for window in list(node.args.get("windows") or ()):
        bind_expression(context, window, scope)


def _bind_ordering(context: Context, node: exp.Select, scope: Scope, items: Sequence[Item]) -> None:
    if (distinct := node.args.get("distinct")) and (on := distinct.args.get("on")):
        if not isinstance(on, exp.Tuple):
            raise Error(State.SYNTAX_ERROR, "DISTINCT ON needs a list in brackets", None, position_of(on))
        for key in list(on.expressions):
            bind_sort_key(context, key, scope, items, "DISTINCT ON")
    if order := node.args.get("order"):
        only_args(order, "expressions")
        for key in order.expressions:
            only_args(key, "this", "desc", "nulls_first")
            bind_sort_key(context, key.this, scope, items, "ORDER BY")


def _bind_limits(context: Context, node: exp.Expr, outer: Scope) -> bool:
    clauses = [clause for key in ("limit", "offset") if (clause := node.args.get(key))]
    for clause in clauses:
        only_args(clause, "expression", "count", "direction", "limit_options")
        if options := clause.args.get("limit_options"):
            only_args(options, "rows")
        if amount := clause.args.get("expression") or clause.args.get("count"):
            bind_expression(context, amount, Scope(parent=outer))
    return bool(clauses)


def _only_counts(node: exp.Select, items: Sequence[Item]) -> bool:
    def counts_rows(value: exp.Expr) -> bool:
        return isinstance(value, exp.Count) and isinstance(value.this, exp.Star | exp.Literal)

    clauses = {key for key, value in node.args.items() if value}
    plain = clauses <= {"expressions", "from_", "where", "limit", "offset"}
    return plain and "table" in node.args["from_"].this.meta and all(counts_rows(item.value) for item in items)


def _passes_filters(node: exp.Select, items: Sequence[Item]) -> bool:
    """Whether dropping input rows by an output column's value leaves the other output rows as they were."""
    group, distinct = node.args.get("group"), node.args.get("distinct")
    if node.args.get("qualify") or (distinct and distinct.args.get("on")):
        return False
    if group and group.find(exp.Rollup, exp.Cube, exp.GroupingSets):
        return False
    return not any(not isinstance(item.value, exp.Column) and item.value.find(exp.Window) for item in items)


def _bind_ctes(context: Context, with_: exp.With, outer: Scope) -> Scope:
    only_args(with_, "expressions", "recursive")
    scope = Scope(parent=outer)
    for definition in with_.expressions:
        only_args(definition, "this", "alias", "materialized")
        written, body = definition.args["alias"], definition.this
        name = Name.of(written.this)
        if name.text in scope.ctes:
            raise Error(
                State.DUPLICATE_ALIAS, f'WITH query name "{name.text}" specified more than once', None, name.position
            )
        cte = Cte(context.pins.aliases.fresh(name.text), ())
        if with_.args.get("recursive") and isinstance(union := body.unnest(), exp.Union):
            # The first branch fixes the columns that the second may read. It is bound once more below.
            first = bind_query(context, union.this.copy(), scope)
            cte.outputs = [replace(output, origins=()) for output in renamed(first.outputs, written)]
            scope.ctes[name.text] = cte
        bound = bind_query(context, body, scope)
        if not cte.references:
            cte.outputs = renamed(bound.outputs, written)
        scope.ctes[name.text] = cte
        definition.set("this", bound.tree)
        columns = [nodes.identifier(output.alias) for output in cte.outputs]
        definition.set("alias", exp.TableAlias(this=nodes.identifier(cte.alias), columns=columns))
    return scope
