"""The types of expressions, where they are plain to see. None means not known: DuckDB has the last word."""

from sqlglot import exp

from frazil.sql.types import BOOLEAN, INT, INTEGERS, LONG, Kind, ListType, Primitive, StructType, Type, kind_of

_BY_WIDTH = (Kind.SMALLINT, Kind.INT, Kind.LONG)
_LONGS = (exp.Count, exp.RowNumber, exp.Rank, exp.DenseRank, exp.CountIf)
_INTS = (exp.Length, exp.StrPosition, exp.Ascii, exp.Unicode, exp.ArraySize, exp.Ntile)
_SAME_AS_OPERAND = (
    *(exp.Paren, exp.Alias, exp.Neg, exp.BitwiseNot, exp.Abs, exp.Nullif, exp.Window, exp.Filter, exp.Min, exp.Max),
    *(exp.AnyValue, exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.NthValue),
)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.BitwiseAnd, exp.BitwiseOr, exp.BitwiseXor)
_INTERVAL = Primitive(Kind.INTERVAL)
_TIMES = (Kind.DATE, Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ)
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
    if isinstance(node, _INTS):
        return INT
    if isinstance(node, exp.Interval):
        return _INTERVAL
    if isinstance(node, exp.Predicate | exp.Connector | exp.Not | exp.Boolean):
        return BOOLEAN
    if isinstance(node, _SAME_AS_OPERAND):
        return infer(node.this, depth + 1)
    if isinstance(node, exp.Sum):
        return LONG if kind_of(summand_type(node, depth + 1)) in (Kind.SMALLINT, Kind.INT) else None
    if isinstance(node, exp.Dot | exp.Explode | exp.Bracket):
        return _part_of(infer(node.this, depth + 1), node)
    types = [infer(part, depth + 1) for part in _operands(node) if not isinstance(part, exp.Null)]
    kinds = set(map(kind_of, types))
    if isinstance(node, exp.Sub) and len(types) == 2 and kinds.issubset(_TIMES):
        return INT if kinds == {Kind.DATE} else _INTERVAL
    return _INTERVAL if kinds == {Kind.INTERVAL} else _common_integer(types)


def summand_type(total: exp.Expr, depth: int = 0) -> Type | None:
    argument = total.this
    return infer(argument.expressions[0] if isinstance(argument, exp.Distinct) else argument, depth)


def _part_of(whole: Type | None, node: exp.Expr) -> Type | None:
    if isinstance(whole, StructType) and isinstance(node, exp.Dot):
        return next((field.type for field in whole.fields if field.name.lower() == node.name.lower()), None)
    is_slice = isinstance(node, exp.Bracket) and isinstance(node.expressions[0], exp.Slice)
    return (
        whole.element.type if isinstance(whole, ListType) and not is_slice and not isinstance(node, exp.Dot) else None
    )


def _operands(node: exp.Expr) -> list[exp.Expr]:
    if isinstance(node, _ARITHMETIC):
        return [node.this, node.expression]
    if isinstance(node, exp.Coalesce | exp.Greatest | exp.Least):
        return [node.this, *node.expressions]
    if isinstance(node, exp.If):
        return [node.args["true"], node.args.get("false") or exp.Null()]
    if isinstance(node, exp.Case):
        return [branch.args["true"] for branch in node.args["ifs"]] + [node.args.get("default") or exp.Null()]
    return []


def _common_integer(types: list[Type | None]) -> Type | None:
    kinds = [kind for type_ in types if (kind := kind_of(type_)) in INTEGERS]
    return Primitive(max(kinds, key=_BY_WIDTH.index)) if kinds and len(kinds) == len(types) else None
