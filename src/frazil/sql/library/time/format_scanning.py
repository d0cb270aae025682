"""Finds the fields in a text by a format, as leniently as PostgreSQL does."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from frazil.errors import Error, State, unsupported
from frazil.sql.library.time.gregorian import MONTHS, WEEKDAYS, out_of_range
from frazil.sql.library.time.patterns import ROMAN_MONTHS, Piece

_SPACES = re.compile(r"\s*", re.ASCII)
_SEPARATOR = re.compile(r"[\s!-/:-@\[-`{-~]", re.ASCII)
_INTEGER = re.compile(r"\s*([-+]?)0*(\d{1,20})", re.ASCII)
_THOUSANDS = re.compile(r"\s*([-+]?\d{1,6}),(\d{1,3})", re.ASCII)

_FRACTIONS = {"MS": 3, "US": 6} | {f"FF{digits}": digits for digits in range(1, 7)}
_YEARS = ("Y", "YY", "YYY", "YYYY", "I", "IY", "IYY", "IYYY")
# The field that each fills, and its digits when another number follows at once.
_NUMBERS = {name: (name, len(name)) for name in ("MI", "SS", "MM", "DD", "DDD", "D", "WW", "W", "Q", "CC", "J", "SSSS")}
_NUMBERS |= dict.fromkeys(("HH", "HH12", "HH24"), ("HH", 2)) | {name: ("YEAR", len(name)) for name in _YEARS}
_NUMBERS |= {"SSSSS": ("SSSS", 5), "IDDD": ("DDD", 3), "ID": ("D", 1), "IW": ("WW", 2), "TZM": ("TZM", 2)}
_NUMBERS |= {name: ("MS" if name == "MS" else "US", digits) for name, digits in _FRACTIONS.items()}
# The field that each fills, its words, and the value of the first.
_WORDS: dict[str, tuple[str, Sequence[str], int]] = {
    **dict.fromkeys(("AM", "PM"), ("PM", ("am", "pm"), 0)),
    **dict.fromkeys(("A.M.", "P.M."), ("PM", ("a.m.", "p.m."), 0)),
    **dict.fromkeys(("AD", "BC"), ("BC", ("ad", "bc"), 0)),
    **dict.fromkeys(("A.D.", "B.C."), ("BC", ("a.d.", "b.c."), 0)),
    "MONTH": ("MM", MONTHS, 1),
    "MON": ("MM", [name[:3] for name in MONTHS], 1),
    "RM": ("MM", ROMAN_MONTHS, 1),
    "DAY": ("D", WEEKDAYS, 1),
    "DY": ("D", [name[:3] for name in WEEKDAYS], 1),
}
_GREGORIAN = {"DDD", "DD", "D", "MM", "MONTH", "MON", "RM", "WW", "W", "Y,YYY", *_YEARS[:4]}


def malformed(message: str) -> Error:
    return Error(State.INVALID_DATETIME_FORMAT, message)


@dataclass(slots=True)
class FormatScanner:
    text: str
    fields: dict[str, int] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)  # of the patterns that were reached
    year_digits: int = 0
    position: int = 0
    skipped: int = 0  # spaces passed over that the format has not asked for

    @property
    def is_iso(self) -> bool:
        return any(name[0] == "I" for name in self.names)

    def read(self, pieces: Sequence[Piece]) -> None:
        for index, piece in enumerate(pieces):
            if self.position >= len(self.text):
                break
            if piece.name != "FX" and (piece.name or index == 0):
                self._skip_spaces()
            if not piece.name:
                self._pass_over(piece)
                continue
            self.names.add(piece.name)
            self._pattern(piece, pieces[index + 1] if index + 1 < len(pieces) else Piece(""))
            self.skipped = 0
            self._skip_spaces()
        if self.is_iso and self.names & _GREGORIAN:
            raise malformed("invalid combination of date conventions")

    def _skip_spaces(self) -> None:
        if "FX" not in self.names and (spaces := _SPACES.match(self.text, self.position)):
            self.position, self.skipped = max(spaces.end(), self.position), self.skipped + len(spaces[0])

    def _pass_over(self, piece: Piece) -> None:
        """Any separator matches another or none; other text matches any character."""
        if "FX" in self.names:
            self.position += 1
        elif not piece.is_quoted and _SEPARATOR.match(piece.text):
            is_there = bool(_SEPARATOR.match(self.text, self.position))
            self.position, self.skipped = self.position + is_there, self.skipped - (not is_there)
        elif self.skipped > 0:
            self.skipped -= 1
        else:
            self.position += 1

    def _put(self, name: str, value: int, piece: Piece) -> None:
        if self.fields.get(name, 0) not in (0, value):
            raise malformed(f'conflicting values for "{piece.text}" field in formatting string')
        self.fields[name] = value

    def _invalid(self, piece: Piece) -> Error:
        return malformed(f'invalid value "{self.text[self.position : self.position + 10]}" for "{piece.text}"')

    def _pattern(self, piece: Piece, following: Piece) -> None:
        name = piece.name
        if name in ("TZ", "OF"):
            raise unsupported(f'the formatting field "{piece.text}" outside to_char')
        if name in _WORDS:
            return self._word(piece)
        if name == "TZH":
            sign = self.text[self.position : self.position + 1]
            has_sign = sign in ("+", "-", " ")
            is_west = sign == "-" if has_sign else self.skipped > 0 and self.text[self.position - 1] == "-"
            self.position, self.fields["WEST"] = self.position + has_sign, is_west
            return self._put("TZH", self._integer(piece, following, 2), piece)
        if name == "Y,YYY":
            if not (found := _THOUSANDS.match(self.text, self.position)):
                raise self._invalid(piece)
            self._put("YEAR", int(found[1]) * 1000 + int(found[2]), piece)
            self.position, self.year_digits = found.end(), 4
        elif name in _NUMBERS:
            self._number(piece, following)
        self.position += 2 * bool(piece.ordinal and name != "FX")
        return None

    def _word(self, piece: Piece) -> None:
        name, words, first = _WORDS[piece.name]
        ahead = self.text[self.position : self.position + 9].lower()
        if not (word := max((word for word in words if ahead.startswith(word.lower())), key=len, default="")):
            raise self._invalid(piece)
        self._put(name, words.index(word) + first, piece)
        self.position += len(word)

    def _number(self, piece: Piece, following: Piece) -> None:
        (name, digits), start = _NUMBERS[piece.name], self.position
        value = self._integer(piece, following, digits)
        length = self.position - start
        if name in ("MS", "US"):
            value *= 10 ** max(_FRACTIONS[name] - length, 0)
        elif name == "YEAR":
            self.year_digits = digits
            if digits < 4 and length < 4:  # the year nearest to 2020
                value += 2000 if value < 70 else 1900 if value < 100 else 2000 if value < 520 else 1000
        elif piece.name == "ID":
            value = value + 1 if value < 7 else 1
        if name != "Q":
            self._put(name, value, piece)

    def _integer(self, piece: Piece, following: Piece, digits: int) -> int:
        is_run = following.name in _NUMBERS or following.name == "Y,YYY" if following.name else following.text.isdigit()
        is_fixed = is_run and piece.prefix != "FM" and not piece.ordinal
        start = spaces.end() if (spaces := _SPACES.match(self.text, self.position)) else self.position
        found = _INTEGER.match(self.text, start, start + digits if is_fixed else len(self.text))
        if not found or (is_fixed and len(found[0]) < digits):
            raise self._invalid(piece)
        if int(found[2]) >= 2**31:
            raise out_of_range(f'value for "{piece.text}" in source string is')
        self.position = found.end()
        return int(found[1] + found[2])
