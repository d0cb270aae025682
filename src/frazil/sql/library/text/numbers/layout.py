"""Lays the digits of a number out in a template."""

from frazil.errors import Error, State
from frazil.sql.library.text.numbers.template import LITERAL, PLACES, Template

_SUFFIXES = {"1": "st", "2": "nd", "3": "rd"}
_END = "\0"


def laid_out(template: Template, is_negative: bool, digits: str, fraction: int) -> str:
    """`digits` has no sign, and `fraction` digits after its point."""
    whole = template.whole + template.shift
    if len(digits.partition(".")[0]) > whole:
        digits = "#" * whole + "." + "#" * fraction
    has, is_compact = template.has, "FM" in template.has
    sign, blank = "-" if is_negative else "+", "" if is_compact else " "
    fixed = {"L": " ", "SG": sign, "MI": sign if is_negative else blank, "PL": blank if is_negative else sign}
    cells = iter(_Places(template, is_negative, digits, fraction).cells())
    parts, follows_digit = [], False
    for token in template.tokens:
        if token in PLACES:
            cell, follows_digit = next(cells)
            parts.append(cell)
        elif token == ",":
            parts.append("," if follows_digit else blank)
        elif token in ("TH", "th") and not (is_negative or "." in has or digits.startswith("#")):
            parts.append(_ordinal(digits).upper() if token == "TH" else _ordinal(digits))
        else:
            parts.append(token[1:] if token.startswith(LITERAL) else fixed.get(token, ""))
    return "".join(parts).partition(_END)[0]


def _ordinal(digits: str) -> str:
    if not digits[-1].isdigit():
        raise Error(State.INVALID_TEXT_REPRESENTATION, f'"{digits}" is not a number')
    return "th" if digits[-2:-1] == "1" else _SUFFIXES.get(digits[-1], "th")


class _Places:
    """What stands in each 9, 0 and point, with the signs that cling to the number."""

    def __init__(self, template: Template, is_negative: bool, digits: str, fraction: int) -> None:
        self._template, self._digits, self._is_compact = template, digits, "FM" in template.has
        whole = template.whole + template.shift
        self._padding = whole - len(digits.partition(".")[0])
        # Of the digits' characters, the last that FM keeps.
        self._last_kept: int | None = None
        if self._is_compact and "." in template.has and "." in digits:
            self._last_kept = max(len(digits.rstrip("0")) - 1, min(len(digits) - 1, template.last_zero - self._padding))
        self._ends_at_point = self._last_kept == digits.find(".")
        self._hides_zero = template.first_zero is None and digits.startswith("0") and fraction > 0
        self._opening, self._closing = self._signs(is_negative)
        is_spaced = self._padding > 0 or self._opening is not None
        self._last_place = whole + fraction + ("." in template.has) + is_spaced - 2

    def _signs(self, is_negative: bool) -> tuple[str | None, str]:
        """What comes before the number, if it has room for a sign there, and what after."""
        template, has = self._template, self._template.has
        if "S" in has:
            sign = "-" if is_negative else "+"
            leads = template.digits_before_sign not in (None, template.whole + template.shift)
            return (sign, "") if leads else ("", sign)
        brackets = "PR" in has and (is_negative or not self._is_compact or bool(has & {"MI", "PL", "SG"}))
        opening, closing = ("<>" if is_negative else "  ") if brackets else ("-" if is_negative else " ", "")
        if has & {"MI", "SG"} or (opening == " " and self._is_compact and "PL" not in has):
            return None, closing
        return ("" if opening == " " and self._is_compact and not brackets else opening), closing

    def cells(self) -> list[tuple[str, bool]]:
        """Each with whether it shows a digit."""
        template, opening, cells = self._template, self._opening, []
        for place, token in enumerate(token for token in template.tokens if token in PLACES):
            index, cell = place - self._padding, ""
            is_zeroed = template.first_zero is not None and place >= template.first_zero
            waits = self._hides_zero and index <= 0 and not self._ends_at_point
            if opening is not None and (index >= 0 or is_zeroed) and not waits:
                cell, opening = opening, None
            shown, is_digit = ("0", True) if index < 0 and is_zeroed else self._shown(index, token)
            is_last = place == self._last_place and self._last_kept != index + 1
            closes = is_last and (opening is None or "S" in template.has)
            cells.append((cell + shown + self._closing * closes, is_digit))
        return cells

    def _shown(self, index: int, token: str) -> tuple[str, bool]:
        blank = "" if self._is_compact else " "
        if index < 0:
            return blank, False
        if self._digits[index : index + 1] == ".":
            return ".", False
        if self._last_kept is not None and index > self._last_kept and token != "0":
            return "", False
        if self._hides_zero and index == 0:
            return "0" if self._ends_at_point else blank, False
        # PostgreSQL's text ends where the digits run out, as they do for `9.` or for a float.
        return self._digits[index : index + 1] or _END, True
