"""The formats of `to_char`, `to_date` and `to_timestamp`."""

import re
from functools import lru_cache
from typing import NamedTuple

from frazil.errors import Error, State

ROMAN_MONTHS = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII")

_LONGEST = 10_000
# A longer pattern stands before those that it begins with.
_NAMES = (
    r"A\.D\.|A\.M\.|AD|AM|B\.C\.|BC|CC|DAY|DDD|DD|DY|FF[1-6]|FX|HH24|HH12|HH|IDDD|ID|IW|IYYY|IYY|IY|I|J|MI|MM|MONTH|MON"
    r"|MS|OF|P\.M\.|PM|Q|RM|SSSSS|SSSS|SS|TZH|TZM|TZ|US|WW|W|Y,YYY|YYYY|YYY|YY|Y"
)
_PIECE = re.compile(
    rf"""(?P<prefix>FM|fm|TM|tm)?(?:(?P<name>{_NAMES}|{_NAMES.lower()}|Day|Dy|Month|Mon|D|d)(?P<suffix>TH|th|SP)?"""
    r"""|"(?P<quoted>(?:\\.|[^"])*)"?|\\?(?P<quote>")|(?P<character>.)|$)""",
    re.DOTALL,
)


class Piece(NamedTuple):
    """A pattern, or one character of other text."""

    text: str  # as written
    name: str = ""  # in capitals; none for text
    prefix: str = ""  # FM or TM
    ordinal: str = ""  # TH or th
    is_quoted: bool = False

    def in_own_case(self, word: str) -> str:
        return word.upper() if self.text.isupper() else word.lower() if self.text.islower() else word


@lru_cache(256)
def pieces_of(format_: str) -> tuple[Piece, ...]:
    if len(format_) > _LONGEST:
        raise Error(State.PROGRAM_LIMIT_EXCEEDED, f"a date format can have {_LONGEST} characters")
    pieces: list[Piece] = []
    for found in _PIECE.finditer(format_):
        if name := found["name"]:
            ordinal = found["suffix"] if found["suffix"] in ("TH", "th") else ""
            pieces.append(Piece(name, name.upper(), (found["prefix"] or "").upper(), ordinal))
        elif found["quoted"]:
            pieces += [Piece(own, is_quoted=True) for own in re.findall(r"\\?(.)", found["quoted"], re.DOTALL)]
        elif character := found["quote"] or found["character"]:
            pieces.append(Piece(character))
    return tuple(pieces)
