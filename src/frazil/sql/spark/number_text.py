"""Numbers written and read by a format such as '$9,999.00S'."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from frazil.errors import Error, State, unsupported
from frazil.sql.bound import Expr
from frazil.sql.kernels import in_python
from frazil.sql.library.definitions import Call
from frazil.sql.spark import builds
from frazil.sql.spark.building import literal, named
from frazil.sql.spark.coercion import decimal_type
from frazil.sql.types import MAX_PRECISION

_FORMAT = re.compile(r"(S|MI)?(\$?)([09]+(?:,[09]+)*|)(\.[09]*|)(S|MI|PR)?")


class Format(NamedTuple):
    lead: str
    currency: str
    whole: str
    fraction: str  # with its point
    trail: str

    @property
    def digits(self) -> int:
        return len(self.whole.replace(",", ""))

    @property
    def scale(self) -> int:
        return len(self.fraction[1:])


@lru_cache(256)
def _format(text: str) -> Format:
    found = _FORMAT.fullmatch(text.upper().replace("G", ",").replace("D", "."))
    if not found or not 0 < (form := Format(*found.groups(""))).digits + form.scale <= MAX_PRECISION:
        raise unsupported(f'the number format "{text[:100]}"')
    return form


@builds(named("to_number try_to_number", "(text, text) -> numeric"))
def to_number(call: Call, text: Expr, pattern: Expr) -> Expr:
    form = _format(literal(call, pattern))
    result = decimal_type(form.digits + form.scale, form.scale)
    return in_python(read_number, result, text, pattern, lenient=call.name.startswith("try"))


def read_number(text: str, pattern: str) -> Decimal:
    form, signs = _format(pattern), {"": "", "S": "[-+]?", "MI": "-?", "PR": ">?"}
    opening, fraction = "<?" * (form.trail == "PR"), r"(?:\.(\d*))?" if form.fraction else "()"
    shape = rf"{opening}{signs[form.lead]}\s*{re.escape(form.currency)}\s*([\d,]*){fraction}\s*{signs[form.trail]}"
    found = re.fullmatch(shape, text.strip(), re.ASCII)
    whole, places = found.groups("") if found else ("", "")
    # Digits may be missing only on the left, and only where the format starts with a 9.
    masked, wanted = re.sub(r"\d", "9", whole), form.whole.replace("0", "9")
    fits = masked == wanted if form.whole.startswith("0") else wanted.endswith(masked) and not masked.startswith(",")
    if not (whole or places) or not fits or len(places) > form.scale or ("<" in text) != (">" in text):
        raise Error(State.INVALID_TEXT_REPRESENTATION, f'"{text[:100]}" does not match the number format "{pattern}"')
    return Decimal(f"{'-' * ('-' in text or '<' in text)}0{whole.replace(',', '')}.{places}")


def write_number(value: Decimal | int, pattern: str) -> str:
    """A value with more digits than the format has, on either side, is shown as #."""
    form = _format(pattern)
    whole, _, places = format(Decimal(value).copy_abs(), "f").partition(".")
    whole, places = whole.lstrip("0"), places.rstrip("0")
    if len(whole) > form.digits or len(places) > form.scale:
        whole, places = "#" * form.digits, "#" * form.scale
    elif form.digits and not whole and (form.currency or not form.lead or not form.fraction):
        whole = "0"
    rest, text = list(whole), ""
    for group in reversed(form.whole.split(",")):
        part = "".join(rest[-len(group) :]).rjust(len(group), "0" if group.startswith("0") else " ") if group else ""
        del rest[-len(group) :]
        text = part + ("," if part[-1:].isdecimal() else " ") + text if text else part
    text += form.fraction[:1] + places.ljust(form.scale, "0")
    sign = {"": "", "S": "-" if value < 0 else "+", "MI": "-" if value < 0 else " ", "PR": ">" if value < 0 else "  "}
    lead = "<" * (form.trail == "PR" and value < 0) + sign[form.lead]
    bare = text.lstrip() if lead and not form.currency else text
    return (lead + form.currency + bare).rjust(len(lead + form.currency + text)) + sign[form.trail]
