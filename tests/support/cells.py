"""How an .slt file writes values, and when two of its rows match.

A cell is the server's text, marked with its type's family: `1.50` is an integer or a numeric, `~1.5` a float, `'a'`
text or a row, `True` a boolean and `[1, NULL]` an array. Any other has its type's name, as in `date'2024-01-31'`.
"""

import re
from decimal import Decimal

from psycopg.postgres import types

_FIRST_USER_OID = 16384
_EXACT = {"int2", "int4", "int8", "numeric", "oid"}
_FLOATS = {"float4", "float8"}
_TEXTS = {"text", "varchar", "bpchar", "name", '"char"', "regtype", "record"}
_ARRAY_PART = re.compile(r'^\[[^=]*=|[{},]|"(?:\\.|[^"\\])*"|[^{},]+', re.DOTALL)
_PUNCTUATION = {"{": "[", "}": "]", ",": ", "}
_TOKEN = re.compile(r"""\w*'(?:\\.|[^'\\])*'|\w*"(?:\\.|[^"\\])*"|[~\w.+-]+|.""")
_NUMBER = re.compile(r"~?(-?(\d+(\.\d+)?(e[+-]?\d+)?|Infinity)|NaN)")


def cell(text: str | None, oid: int) -> str:
    if text is None:
        return "NULL"
    type_ = types[oid if oid < _FIRST_USER_OID else "record"]  # a table's row has a type of its own
    if oid == type_.array_oid:
        return _ARRAY_PART.sub(lambda part: _array_part(part, type_.oid), text)
    if type_.name in _EXACT:
        return text
    if type_.name in _FLOATS:
        return f"~{text}"
    if type_.name in _TEXTS:
        return repr(text)
    if type_.name == "bool":
        return {"t": "True", "f": "False"}[text]
    return f"{type_.name.replace('jsonb', 'json')}{text!r}"


def _array_part(match: re.Match[str], element_oid: int) -> str:
    part = match[0]
    if part in _PUNCTUATION:
        return _PUNCTUATION[part]
    if part == "NULL" or (match.start() == 0 and part.startswith("[")):  # or the bounds, as in [0:1]={7,8}
        return part
    return cell(re.sub(r"(?s)\\(.)", r"\1", part[1:-1]) if part.startswith('"') else part, element_oid)


def same_row(expected: str, actual: str, *, floats_for_numerics: bool = False) -> bool:
    """With `floats_for_numerics`, a float in the place of an exact number needs only a float's 12 digits."""
    left, right = _TOKEN.findall(expected), _TOKEN.findall(actual)
    return len(left) == len(right) and all(
        one == other or _same_number(one, other, floats_for_numerics) for one, other in zip(left, right, strict=True)
    )


def _same_number(expected: str, actual: str, floats_for_numerics: bool) -> bool:
    if not (_NUMBER.fullmatch(expected) and _NUMBER.fullmatch(actual)):
        return False
    wanted, got = Decimal(expected.lstrip("~")), Decimal(actual.lstrip("~"))
    if not (wanted.is_finite() and got.is_finite()):
        return str(wanted) == str(got)
    if expected.startswith("~") or (floats_for_numerics and actual.startswith("~")):
        digits = 12
    elif "." in expected and len(wanted.as_tuple().digits) >= 16:
        digits = 15  # PostgreSQL cuts a quotient or a root somewhere past its 16th digit
    else:
        return wanted == got
    return wanted == got or (wanted != 0 and abs(wanted - got) < Decimal(1).scaleb(wanted.adjusted() - digits + 1))
