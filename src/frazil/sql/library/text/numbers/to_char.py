"""to_char of a number."""

import ctypes
import math
from decimal import Decimal
from itertools import takewhile

from frazil.sql.bound import Constant, Expr, constant, once, sql
from frazil.sql.library.definitions import Call, builds
from frazil.sql.library.text.numbers.layout import laid_out
from frazil.sql.library.text.numbers.template import LITERAL, Template, constant_template, parse_template
from frazil.sql.types import FLOATS, STRING, Kind, kind_of, list_of
from frazil.sql.values import EXACT, rounded

_NUMERALS = (
    ("", "M", "MM", "MMM"),
    *(("", a, a * 2, a * 3, a + b, b, b + a, b + a * 2, b + a * 3, a + c) for a, b, c in ("CDM", "XLC", "IVX")),
)
_ROMAN_WIDTH = 15
# A float shows no more digits after its point than make up these.
_SURE_DIGITS: dict[str, int] = {Kind.FLOAT: 6, Kind.DOUBLE: 15}
# Characters of a private use area, which stand for digits.
_STAND_INS = "".join(map(chr, range(0xE000, 0xE020)))


@builds("\n".join(f"to_char({kind}, text) -> text" for kind in ("int4", "int8", "numeric", "float4", "float8")))
def to_char(call: Call, value: Expr, picture: Expr) -> Expr:
    kind, template = kind_of(value.type), constant_template(picture)

    def slow(number: Expr) -> Expr:
        return call.python(formatted, number, picture, constant(str(kind)))

    if isinstance(value, Constant) or not template or not _has_few_layouts(template):
        return slow(value)
    if kind not in FLOATS:
        return _from_layouts(template, call.sql(f"round($1, {template.fraction})", value))

    def either(number: Expr) -> Expr:
        fast = _from_layouts(template, call.sql(f"printf('%.{template.fraction}f', $1)", number))
        limit = 10 ** max(_SURE_DIGITS[str(kind)] - template.fraction, 0) - 1
        return call.sql(f"CASE WHEN abs($1) < {limit} THEN $2 ELSE $3 END", number, fast, slow(number))

    return once([value], either)


def _has_few_layouts(template: Template) -> bool:
    is_plain = not template.has & {"EEEE", "RN", "rn", "TH", "th", "V"}
    has_stand_in = any(token[-1] in _STAND_INS for token in template.tokens)
    return is_plain and not has_stand_in and template.whole + template.fraction + 2 <= len(_STAND_INS)


def _from_layouts(template: Template, text: Expr) -> Expr:
    """A layout depends only on the sign and on how many digits matter, so DuckDB can choose one and fill it in."""
    whole, fraction = template.whole, template.fraction
    kept_counts = range(fraction + 1) if "FM" in template.has else [fraction]

    def digits(before: int, kept: int) -> str:
        after = _STAND_INS[before : before + kept].ljust(fraction, "0")
        return (_STAND_INS[:before] or "0") + "." * bool(fraction) + after

    shapes = [digits(before, kept) for before in range(whole + 2) for kept in kept_counts]
    layouts = [laid_out(template, is_negative, shape, fraction) for is_negative in (False, True) for shape in shapes]
    kept = "strlen(rtrim(split_part($1, '.', 2), '0'))" if len(kept_counts) > 1 else "0"
    before = f"least(strlen(ltrim(split_part($1, '.', 1), '-0')), {whole + 1})"
    chosen = f"$2[prefix($1, '-')::INT * {len(shapes)} + {before} * {len(kept_counts)} + {kept} + 1]"
    filled = f"translate({chosen}, $3, replace(ltrim($1, '-0'), '.', '') || '{'0' * fraction}')"
    constants = constant(layouts, list_of(STRING)), constant(_STAND_INS[: whole + fraction])
    return once([text], lambda number: sql(filled, STRING, number, *constants))


def formatted(value: int | Decimal | float, picture: str, kind: str) -> str:
    template = parse_template(picture)
    if "EEEE" in template.has:
        return _scientific(value, template, kind)
    if template.is_roman:
        return _in_roman(value, template)
    fraction = template.fraction
    if isinstance(value, float):
        value = _scaled(value, template.shift, kind)
        whole = f"{abs(value):.0f}".replace("inf", "Infinity")
        fraction = max(min(fraction, _SURE_DIGITS[kind] - len(whole)), 0)
        text = f"{value:.{fraction}f}".replace("nan", "NaN").replace("inf", "Infinity")
    else:
        text = f"{rounded(EXACT.scaleb(Decimal(value), template.shift), fraction):f}"
    return laid_out(template, text.startswith("-"), text.lstrip("-"), fraction)


def _scaled(value: float, shift: int, kind: str) -> float:
    def narrowed(number: float) -> float:
        return ctypes.c_float(number).value if kind == Kind.FLOAT else number

    return narrowed(value * narrowed(float(f"1e{shift}")))


def _scientific(value: int | Decimal | float, template: Template, kind: str) -> str:
    if not math.isfinite(value):
        return f" {'#' * template.whole}.{'#' * (template.fraction + 4)}"
    if kind not in (Kind.DECIMAL, Kind.LONG):
        return f"{value: .{template.fraction}e}"
    exponent = Decimal(value).adjusted() if value else 0
    return f"{rounded(EXACT.scaleb(Decimal(value), -exponent), template.fraction): f}e{exponent:+03}"


def _in_roman(value: int | Decimal | float, template: Template) -> str:
    number = 0 if not math.isfinite(value) else round(value) if isinstance(value, float) else rounded(Decimal(value), 0)
    is_shown = 0 < number < 4000
    numeral = (
        "".join(row[int(d)] for row, d in zip(_NUMERALS, f"{number:04}", strict=True))
        if is_shown
        else "#" * _ROMAN_WIDTH
    )
    width, blank = (0, "") if "FM" in template.has else (_ROMAN_WIDTH, " ")
    shown = {
        "RN": numeral.rjust(width),
        "rn": numeral.lower().rjust(width),
        ",": blank,
        "L": " ",
        "MI": blank,
        "PL": blank,
    }
    # A Roman numeral has no sign, and PostgreSQL's text ends where one is asked for.
    tokens = takewhile(lambda token: token != "SG", template.tokens)
    return "".join(token[1:] if token.startswith(LITERAL) else shown.get(token, "") for token in tokens)
