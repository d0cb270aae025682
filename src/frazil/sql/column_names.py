"""The name that PostgreSQL gives to a result column with no alias."""

from sqlglot import exp

from frazil.sql.names import Name
from frazil.sql.types import Kind, ListType, kind_of
from frazil.sql.vetting import written_name

ANONYMOUS = "?column?"
_TRANSPARENT = (exp.Paren, exp.Window, exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls, exp.Bracket)
_SYNTAX: dict[type[exp.Expr], str] = {
    exp.Array: "array",
    exp.AtTimeZone: "timezone",
    exp.Exists: "exists",
    exp.GroupConcat: "string_agg",
    exp.StrPosition: "position",
    exp.Tuple: "row",
}
_TYPE_NAMES = {
    Kind.BOOLEAN: "bool",
    Kind.SMALLINT: "int2",
    Kind.INT: "int4",
    Kind.LONG: "int8",
    Kind.FLOAT: "float4",
    Kind.DOUBLE: "float8",
}


def column_name(bound: exp.Expr, script: str) -> str:
    return _strong_name(bound, script) or _weak_name(bound) or ANONYMOUS


def _strong_name(node: exp.Expr, script: str) -> str | None:
    if "name" in node.meta:
        return str(node.meta["name"])
    if isinstance(node, (*_TRANSPARENT, exp.Cast)):
        return written_name(node, script) or _strong_name(node.this, script)
    if isinstance(node, exp.Trim) and not written_name(node, script):
        return {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(str(node.args.get("position")), "btrim")
    if isinstance(node, exp.Dot):
        return Name.of(node.expression).text
    if isinstance(node, exp.Case):
        return _strong_name(node.args["default"], script) if node.args.get("default") else None
    if name := written_name(node, script) or _SYNTAX.get(type(node)):
        return name
    return node.sql_name().lower() if isinstance(node, exp.Func) and not isinstance(node, exp.Binary) else None


def _weak_name(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Paren):
        return _weak_name(node.this)
    if isinstance(node, exp.Cast):
        if node.args["to"].this is exp.DataType.Type.VARCHAR:
            return "varchar"
        type_ = node.meta.get("type")
        kind = kind_of(type_.element.type if isinstance(type_, ListType) else type_)
        return _TYPE_NAMES.get(kind, kind.value) if kind else None
    return node.key if isinstance(node, exp.Case | exp.Interval) else None
