"""The functions that may stand in FROM: generate_series and unnest."""

from sqlglot import exp

from frazil.errors import Error, State
from frazil.planner.context import BoundQuery, Context
from frazil.planner.expressions import bind_expression
from frazil.planner.scope import Output, Scope
from frazil.sql import nodes
from frazil.sql.inference import infer
from frazil.sql.names import Name, position_of
from frazil.sql.types import INT, INTEGERS, LONG, ListType, Type, kind_of
from frazil.sql.vetting import written_name


def bind_function(
    context: Context, node: exp.Expr, ordinality: bool, alias: exp.Expr | None, before: Scope
) -> tuple[str, BoundQuery]:
    """The function's name, and a query for its rows."""
    scope = Scope(parent=before)
    if isinstance(node, exp.Unnest):
        name, offset = "unnest", node.args.get("offset")
        if isinstance(offset, exp.Identifier) and alias:
            # sqlglot takes the last of the alias's columns for the ordinality's.
            alias.append("columns", offset)
        lists = [bind_expression(context, argument, scope) for argument in list(node.expressions)]
        select, types = _unnest(lists, ordinality or bool(offset))
    elif isinstance(node, exp.GenerateSeries):
        name = "generate_series"
        arguments = [
            bind_expression(context, a, scope) for key in ("start", "end", "step") if (a := node.args.get(key))
        ]
        select, types = _series(context, arguments, ordinality)
    else:
        message = f"table function {written_name(node, context.script) or node.key} does not exist"
        hint = "To query files, attach them with CALL system.register_table(name, location)."
        raise Error(State.UNDEFINED_FUNCTION, message, hint, position_of(node))
    has_ordinality = len(select.expressions) > len(types)
    # A function with one column lends it its alias.
    names = [Name.of(alias.this).text if alias and alias.this and len(types) == 1 else name] * len(types)
    columns = [*zip(names, types, strict=True), *([("ordinality", LONG)] if has_ordinality else [])]
    outputs = [Output(column, f"c{index}", type_) for index, (column, type_) in enumerate(columns)]
    named = zip(select.expressions, outputs, strict=True)
    select.set("expressions", [exp.Alias(this=value, alias=nodes.identifier(output.alias)) for value, output in named])
    return name, BoundQuery(select, outputs)


def _unnest(lists: list[exp.Expr], ordinality: bool) -> tuple[exp.Select, list[Type | None]]:
    types = [type_.element.type if isinstance(type_ := infer(values), ListType) else None for values in lists]
    columns: list[exp.Expr] = [nodes.call("unnest", values) for values in lists]
    if ordinality:
        longest = nodes.call("greatest", *(nodes.call("len", values.copy()) for values in lists))
        columns.append(nodes.call("unnest", nodes.call("generate_series", exp.Literal.number(1), longest)))
    return exp.Select(expressions=columns), types


def _series(context: Context, arguments: list[exp.Expr], ordinality: bool) -> tuple[exp.Select, list[Type | None]]:
    types = [infer(argument) for argument in arguments]
    emitted = context.pins.aliases.fresh("series")
    names = ["value", "number"] if ordinality else ["value"]
    alias = exp.TableAlias(this=nodes.identifier(emitted), columns=[nodes.identifier(name) for name in names])
    source = exp.Table(this=nodes.call("generate_series", *arguments), alias=alias, ordinality=ordinality)
    columns: list[exp.Expr] = [nodes.column(emitted, name) for name in names]
    type_ = None
    if all(kind_of(type_) in INTEGERS for type_ in types):
        type_ = LONG if LONG in types else INT
        columns[0] = nodes.cast(columns[0], type_)
    return exp.Select(expressions=columns, from_=exp.From(this=source)), [type_]
