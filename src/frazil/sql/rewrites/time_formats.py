"""to_char(d, 'Mon DD')  ->  strftime(d, '%b %d'), and likewise to_date and to_timestamp"""

import re

from sqlglot import exp

from frazil.errors import unsupported
from frazil.sql.environment import Environment
from frazil.sql.names import position_of
from frazil.sql.nodes import call, cast
from frazil.sql.types import Kind, Primitive

_CASELESS = {"YYYY": "%Y", "YY": "%y", "MM": "%m", "DDD": "%j", "DD": "%d", "HH24": "%H", "HH12": "%I", "HH": "%I"}
_CASELESS |= {"MI": "%M", "SS": "%S", "MS": "%g", "US": "%f", "IYYY": "%G", "IW": "%V", "FMMM": "%-m", "FMDD": "%-d"}
_PATTERNS = {"FMMonth": "%B", "FMDay": "%A", "Mon": "%b", "Dy": "%a", "AM": "%p", "PM": "%p"}
_PATTERNS |= _CASELESS | {pattern.lower(): code for pattern, code in _CASELESS.items()}
# Month and SSSS are other patterns, not Mon and SS with something after them.
_PIECE = re.compile(f'"[^"]*"|Month|(?i:SSSS|FMDDD)|{"|".join(sorted(_PATTERNS, key=len, reverse=True))}|.', re.DOTALL)
_PARSED_AS = {"frazil_to_date": Kind.DATE, "frazil_to_timestamp": Kind.TIMESTAMPTZ}


def translate(node: exp.Anonymous, environment: Environment) -> exp.Expr:
    if len(node.expressions) != 2:
        return call(node.name.removeprefix("frazil_"), *node.expressions)
    value, written = node.expressions
    if not written.is_string:
        raise unsupported("a format that is not a string literal", position=position_of(node))
    pieces = []
    for piece in _PIECE.findall(written.name):
        if piece not in _PATTERNS and piece != "T" and (piece[0].isalnum() or piece in '"\\'):
            hint = f"Put text in double quotes. The patterns are: {', '.join(p for p in _PATTERNS if not p.islower())}."
            raise unsupported(f'"{piece}" in a date format', hint, position_of(written))
        pieces.append(_PATTERNS.get(piece) or piece.strip('"').replace("%", "%%"))
    codes = exp.Literal.string("".join(pieces))
    if node.name in _PARSED_AS:
        return cast(call("strptime", value, codes), Primitive(_PARSED_AS[node.name]))
    return call("strftime", value, codes)
