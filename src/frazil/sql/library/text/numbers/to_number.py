"""to_number, which takes each pattern as a hint of what comes next and skips what it can't use."""

from decimal import Decimal

from frazil.errors import Error, State, unsupported
from frazil.sql.bound import Constant, Expr, apply, constant, once, sql
from frazil.sql.kernels import in_python
from frazil.sql.library.definitions import Call, builds
from frazil.sql.library.text.numbers.template import LITERAL, PLACES, Template, constant_template, parse_template
from frazil.sql.types import MAX_PRECISION, Kind, Primitive
from frazil.sql.values import EXACT

_DIGITS = frozenset("0123456789")
_DATA = _DIGITS | frozenset(".,+-")
_SIGNS = {"MI": ("-",), "PL": ("+",), "SG": ("-", "+")}


@builds("to_number(text, text) -> numeric")
def to_number(call: Call, text: Expr, picture: Expr) -> Expr:
    if isinstance(text, Constant) or not (template := constant_template(picture)):
        return call.python(parsed, text, picture)
    whole, fraction = template.whole + template.shift, template.fraction
    scale = min(fraction + template.shift, MAX_PRECISION)
    result = Primitive(Kind.DECIMAL, min(max(whole + scale, 1), MAX_PRECISION), scale)
    if not whole or whole + scale > MAX_PRECISION or not set(template.tokens) <= {*PLACES, ",", "FM"}:
        return in_python(parsed, result, text, picture)
    plain = constant(f"-?[0-9]{{1,{whole}}}" + rf"(\.[0-9]{{1,{fraction}}})?" * bool(fraction))

    def either(value: Expr) -> Expr:
        fast = sql("CASE WHEN regexp_full_match($1, $2) THEN $1 END", result, value, plain)
        return apply("coalesce", result, fast, in_python(parsed, result, value, picture))

    return once([text], either)


def parsed(text: str, picture: str) -> Decimal | None:
    if not picture:
        return None
    template = parse_template(picture)
    if template.is_roman or "EEEE" in template.has:
        raise unsupported(f"{'RN' if template.is_roman else 'EEEE'} in to_number")
    sign, digits = _Reader(text, template).read()
    if not digits.strip("."):
        raise Error(State.INVALID_TEXT_REPRESENTATION, f'invalid input syntax for type numeric: "{text}"')
    if len(digits.partition(".")[0].lstrip("0")) > template.whole + template.shift:
        raise Error(State.NUMERIC_VALUE_OUT_OF_RANGE, f'numeric field overflow: "{text}" does not fit "{picture}"')
    return EXACT.scaleb(Decimal(sign + digits), -template.shift)


class _Reader:
    def __init__(self, text: str, template: Template) -> None:
        self._text, self._template, self._index = text, template, 0
        self._sign = self._digits = ""

    def _next(self, ahead: int = 0) -> str:
        return self._text[self._index + ahead : self._index + ahead + 1]

    def read(self) -> tuple[str, str]:
        has = self._template.has
        for token in self._template.tokens:
            if not self._next():
                break
            if token in PLACES:
                self._place(token)
            elif token.startswith(LITERAL) or (token == "," == self._next() and "FM" not in has):
                self._index += 1
            elif self._next() in _SIGNS.get(token, ()):
                self._sign, self._index = self._next(), self._index + 1
            elif token == "L" or token in _SIGNS:
                self._skip(1)
            elif token in ("TH", "th") and "." not in has:
                self._skip(2)
        return self._sign, self._digits

    def _skip(self, most: int) -> None:
        for _ in range(most):
            self._index += self._next() not in _DATA

    def _place(self, token: str) -> None:
        """Takes one character, after a space and a sign if they are there."""
        has = self._template.has
        self._index += self._next() == " "
        if not self._sign and token != "." and not self._digits.strip("."):
            is_bracket = self._next() == "<" and "PR" in has
            if is_bracket or self._next() in _SIGNS["SG"]:
                self._sign, self._index = "-" if is_bracket else self._next(), self._index + 1
        character, (_, point, fraction) = self._next(), self._digits.partition(".")
        is_surplus = character in _DIGITS and point and len(fraction) == self._template.fraction
        is_taken = not is_surplus and (character in _DIGITS or (character == "." and "." in has and not point))
        self._digits += character * is_taken
        if not self._sign and self._digits.strip("."):
            if "S" in has and is_taken and self._next(1) in _SIGNS["SG"]:
                self._sign, self._index = self._next(1), self._index + 1
            elif has & _SIGNS.keys() and character in _SIGNS["SG"]:
                self._sign = character
        self._index += 1
