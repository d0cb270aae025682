"""The allow-list: a node that is not known to be a plain expression never reaches DuckDB."""

import re

from sqlglot import exp

from frazil.errors import Error, State, unsupported
from frazil.sql.functions import FUNCTION_NAMES
from frazil.sql.names import position_of
from frazil.sql.script import require_valid_text

# Operators, syntax, and the nodes that sqlglot builds for the listed functions.
_ALLOWED = frozenset(
    getattr(exp, name)
    for name in """
        Add Alias All And Any Array ArrayContainedBy ArrayContainsAll ArrayOverlaps AtTimeZone Between BitwiseAnd
        BitwiseLeftShift BitwiseNot BitwiseOr BitwiseRightShift BitwiseXor Boolean Bracket ByteString Case Cast Coalesce
        Cube CurrentCatalog CurrentDate CurrentSchema CurrentTimestamp CurrentUser DPipe Distinct Div Dot EQ Escape
        Exists Extract Filter GT GTE GroupConcat GroupingSets ILike Identifier If IgnoreNulls In IntDiv Interval Is
        JSONExtract JSONExtractScalar JSONPath JSONPathKey JSONPathRoot
        JSONPathSubscript LT LTE Like Literal Localtimestamp Mod Mul NEQ Neg Not Null NullSafeEQ NullSafeNEQ Or Order
        Ordered Paren Pow PropertyEQ RawString RegexpILike RegexpLike RespectNulls Rollup SessionUser SimilarTo Slice
        StrPosition Struct Sub TryCast Tuple Var Where Window WindowSpec WithinGroup
    """.split()  # noqa: SIM905
)
_KEYWORDS = re.compile(r"[A-Za-z_]+( [A-Za-z_]+)*")


def written_name(node: exp.Expr, script: str) -> str | None:
    """The name by which a function was called, which sqlglot's own name for it may not be."""
    if "start" in node.meta and isinstance(node, exp.Func | exp.Mod):
        return script[node.meta["start"] : node.meta["end"] + 1].strip('"').lower()
    return node.name.lower() if isinstance(node, exp.Anonymous) else None


def vet(node: exp.Expr, script: str) -> None:
    """Check one node, not its children."""
    if isinstance(node, exp.Func):
        name = written_name(node, script)
        if name is None and type(node) in _ALLOWED:
            return
        name = name or node.sql_name().lower()
        # A node with a type was built here, for a parameter.
        if name not in FUNCTION_NAMES and "type" not in node.meta:
            raise Error(State.UNDEFINED_FUNCTION, f"function {name} does not exist", None, position_of(node))
    elif isinstance(node, exp.Placeholder | exp.Parameter):
        raise Error(State.UNDEFINED_PARAMETER, "a parameter has no value", "Write parameters as $1, $2 and so on.")
    elif type(node) not in _ALLOWED:
        raise unsupported(f'"{node.sql("postgres")[:80]}"', position=position_of(node))
    elif isinstance(node, exp.Var) and not _KEYWORDS.fullmatch(node.name):
        # A unit or a field name is written out bare.
        raise Error(State.INVALID_PARAMETER_VALUE, f'unit "{node.name}" is not recognized')
    elif isinstance(node, exp.ByteString):
        require_valid_text(node.name)
