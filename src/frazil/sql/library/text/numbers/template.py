"""A parsed template."""

import re
from functools import lru_cache

from frazil.errors import Error, State
from frazil.sql.bound import Expr, constant_text

MAX_LENGTH = 900
PLACES = ("9", "0", ".")
# A token is a pattern's name, or this and one character to be copied.
LITERAL = "'"

_KEYWORDS = "EEEE|FM|MI|PL|PR|RN|SG|SP|TH|[BCDGLSV]"
_TOKEN = re.compile(rf'(?s)({_KEYWORDS}|{_KEYWORDS.lower()}|[90.,])|"((?:\\.|[^"])*)"?|\\(")|(.)')
_SYNONYMS = {"D": ".", "G": ",", "rn": "rn", "th": "th"}
_SIGNS = ("S", "MI", "PL", "SG")
# What may not come before each pattern.
_CONFLICTS = {"9": ("PR",), "0": ("PR",), ".": (".", "V"), "V": (".",), "S": (*_SIGNS, "PR"), "PR": _SIGNS}
_CONFLICTS |= dict.fromkeys(("MI", "PL", "SG"), ("S",)) | {"EEEE": ("FM", "PR", "RN", "rn", "V", *_SIGNS)}


class Template:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise Error(State.PROGRAM_LIMIT_EXCEEDED, f"a number's format may have {MAX_LENGTH} characters")
        self.tokens: list[str] = []
        self.has: set[str] = set()
        self.whole = self.fraction = self.shift = 0  # counts of digits: before the point, after it, and after V
        self.first_zero: int | None = None  # the first 0 before the point, counting digits from 0
        self.last_zero = 0  # counting digits from 1
        self.digits_before_sign: int | None = None  # if an S stands before the point
        self._is_blank = False
        for keyword, quoted, quote, other in _TOKEN.findall(text):
            if keyword:
                self._add(_SYNONYMS.get(keyword) or _SYNONYMS.get(keyword.upper(), keyword.upper()))
            self.tokens += [LITERAL + character for character in re.sub(r"(?s)\\(.)", r"\1", quoted) + quote + other]

    @property
    def is_roman(self) -> bool:
        return "RN" in self.has or "rn" in self.has

    def _add(self, token: str) -> None:
        for earlier in (*_CONFLICTS.get(token, ()), "EEEE"):
            if earlier in self.has:
                raise Error(State.SYNTAX_ERROR, f'cannot use "{token}" after "{earlier}" in a number\'s format')
        if token == "EEEE" and self._is_blank:
            raise Error(State.SYNTAX_ERROR, 'cannot use "EEEE" after "B" in a number\'s format')
        is_fraction = "." in self.has
        if token == "0" and self.first_zero is None and not is_fraction:
            self.first_zero = self.whole
        if token == "9" and "V" in self.has:
            self.shift += 1
        elif token in ("9", "0"):
            self.whole += not is_fraction
            self.fraction += is_fraction
        if token == "0":
            self.last_zero = self.whole + self.fraction
        if token == "S" and not is_fraction:
            self.digits_before_sign = self.whole
        self._is_blank |= token == "B" and not self.whole + self.fraction
        self.has.add(token)
        self.tokens.append(token)


parse_template = lru_cache(256)(Template)


def constant_template(picture: Expr) -> Template | None:
    """None for a wrong one too, whose error waits for a row."""
    try:
        return parse_template(text) if (text := constant_text(picture)) else None
    except Error:
        return None
