"""The types of expressions, where they are plain to see. None means not known: DuckDB has the last word."""

from sqlglot import exp

from frazil.sql.types import BOOLEAN, INT, INTEGERS, LONG, Kind, ListType, Primitive, StructType, Type, kind_of

_BY_WIDTH = (Kind.SMALLINT, Kind.INT, Kind.LONG)
_LONGS = (exp.Count, exp.RowNumber, exp.Rank, exp.DenseRank, exp.CountIf)
_SAME_AS_OPERAND = (exp.Paren, exp.Alias, exp.Neg, exp.Abs, exp.Min, exp.Max, exp.Window, exp.Filter, exp.Lag, exp.Lead)
_MAX_DEPTH = 50


def infer(node: exp.Expr, depth: int = 0) -> Type | None:
    if "type" in node.meta:
        known: Type | None = node.meta["type"]
        return known
    if depth > _MAX_DEPTH:
        return None
    if isinstance(node, exp.Literal):
        if node.is_string or not node.name.isdecimal() or len(node.name) > 18:
            return None
        return INT if int(node.name) < 2**31 else LONG
    if isinstance(node, _LONGS):
        return LONG
    if isinstance(node, exp.Length | exp.StrPosition):
        return INT
    if isinstance(node, exp.Predicate | exp.Connector | exp.Not | exp.Boolean):
        return BOOLEAN
    if isinstance(node, _SAME_AS_OPERAND):
        return infer(node.this, depth + 1)
    if isinstance(node, exp.Sum):
        return LONG if kind_of(summand_type(node, depth + 1)) in (Kind.SMALLINT, Kind.INT) else None
    if isinstance(node, exp.Dot | exp.Explode):
        return _part_of(infer(node.this, depth + 1), node)
    return _common_integer([infer(part, depth + 1) for part in _operands(node) if not isinstance(part, exp.Null)])


def summand_type(total: exp.Expr, depth: int = 0) -> Type | None:
    argument = total.this
    return infer(argument.expressions[0] if isinstance(argument, exp.Distinct) else argument, depth)


def _part_of(whole: Type | None, node: exp.Expr) -> Type | None:
    if isinstance(whole, StructType) and isinstance(node, exp.Dot):
        return next((field.type for field in whole.fields if field.name.lower() == node.name.lower()), None)
    return whole.element.type if isinstance(whole, ListType) and isinstance(node, exp.Explode) else None


def _operands(node: exp.Expr) -> list[exp.Expr]:
    if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div | exp.Mod):
        return [node.this, node.expression]
    if isinstance(node, exp.Coalesce | exp.Greatest | exp.Least):
        return [node.this, *node.expressions]
    if isinstance(node, exp.Case):
        return [branch.args["true"] for branch in node.args["ifs"]] + [node.args.get("default") or exp.Null()]
    return []


def _common_integer(types: list[Type | None]) -> Type | None:
    kinds = [kind for type_ in types if (kind := kind_of(type_)) in INTEGERS]
    return Primitive(max(kinds, key=_BY_WIDTH.index)) if kinds and len(kinds) == len(types) else None
