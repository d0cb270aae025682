"""format_number and format_string."""

import math
import re
from decimal import ROUND_HALF_EVEN, ROUND_HALF_UP, Decimal, localcontext
from itertools import count
from typing import Any

from frazil.errors import Error, State, unsupported
from frazil.sql.bound import Expr
from frazil.sql.library.definitions import Call
from frazil.sql.spark import builds
from frazil.sql.spark.arithmetic import as_number
from frazil.sql.spark.building import limited, mismatch, named
from frazil.sql.types import INT, STRING

_SPECIFIER = re.compile(r"%(?:(\d{1,4})\$)?([-+0, ]*)(\d{0,9})(?:\.(\d{1,3}))?(.?)", re.DOTALL)


@builds("format_number(any, any) -> text")
def format_number(call: Call, value: Expr, places: Expr) -> Expr:
    if places.type == STRING:
        return call.python(by_pattern, as_number(call, value), places)
    if places.type != INT:
        raise mismatch(call, value, places)
    return call.python(grouped, as_number(call, value), places)


def grouped(value: float | Decimal, places: int) -> str | None:
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "-∞" if value < 0 else "∞"
    with localcontext(rounding=ROUND_HALF_EVEN):
        return None if places < 0 else f"{Decimal(value):,.{limited(places)}f}"


def by_pattern(value: float | Decimal, pattern: str) -> str | None:
    if not (found := re.fullmatch(r"(#+,(?=[#0]{3}(?![#0])))?#*(0*)(?:\.(0*)(#*))?", pattern)) or not pattern:
        raise unsupported(f'the number pattern "{pattern[:100]}"')
    grouping, least_whole, least, optional = found.groups("")
    whole, _, places = (grouped(value, len(least + optional)) or "").partition(".")
    places = places.rstrip("0").ljust(len(least), "0")
    sign, digits = "-" * whole.startswith("-"), whole.lstrip("-0").zfill(len(least_whole) or int(not least))
    return sign + (digits if grouping else digits.replace(",", "")) + f".{places}" * bool(places)


@builds(named("format_string printf", "(text) -> text", "(text, any...) -> text"))
def format_string(call: Call, pattern: Expr, *values: Expr) -> Expr:
    return call.python(printed, pattern, *values, *(call.cast(value, STRING) for value in values), strict=False)


def printed(pattern: str | None, *values_and_texts: Any) -> str | None:
    half, order = len(values_and_texts) // 2, count()

    def field(found: re.Match[str]) -> str:
        number, flags, width, places, letter = found.groups()
        if letter in ("%", "n"):
            return "%" if letter == "%" else "\n"
        index = int(number) - 1 if number else next(order)
        if not 0 <= index < half:
            raise Error(State.INVALID_PARAMETER_VALUE, f'there is no argument for "{found[0]}"')
        value, text, size = values_and_texts[index], values_and_texts[half + index], limited(int(width or 0))
        if value is None or letter in ("s", "S"):
            text = ("null" if text is None else text)[: int(places) if places else None]
        else:
            text = _number(value, flags, size, int(places or 6), letter)
        text = text.upper() if letter.isupper() else text
        return str(text.ljust(size) if "-" in flags else text.rjust(size))

    return pattern and _SPECIFIER.sub(field, pattern)


def _number(value: Any, flags: str, width: int, places: int, letter: str) -> str:
    sign = "+" if "+" in flags else " " * (" " in flags)
    start = sign + f"0{width}" * ("0" in flags) + "," * ("," in flags)
    if type(value) is int and (letter == "d" or (letter in ("x", "X", "o") and value >= 0)):
        return format(value, start + letter)
    if isinstance(value, float | Decimal) and letter == "f":
        with localcontext(rounding=ROUND_HALF_UP):
            return format(Decimal(str(value)), f"{start}.{places}f")
    raise unsupported(f'the format "%{letter}" for the value {value}')
