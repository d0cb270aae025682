"""A jsonb in Python: None, a bool, a Decimal, a str, a list or a dict."""

import json
import re
from decimal import Decimal, InvalidOperation
from itertools import accumulate
from json.encoder import encode_basestring as quoted
from typing import Any

import msgspec

from frazil.errors import Error, State

__all__ = ["quoted"]

MAX_DEPTH = 200
MAX_GROWTH = 2**26  # characters that a result may have beyond those of the input
STRING_PATTERN = r'"(?:[^"\\]++|\\.)*+"'
TYPE_NAMES = {type(None): "null", bool: "boolean", Decimal: "number", str: "string", list: "array", dict: "object"}

# PostgreSQL's numeric.
_MAX_WHOLE_DIGITS, _MAX_SCALE = 131_072, 16_383
_PLAIN_NUMBER = re.compile(r"(?!-0)[-.\d]{1,99}")
_LARGE_EXPONENT = re.compile(r"[\[:,]\s*+-?[\d.]++[eE][+-]?0*+(\d{3,6})\b")
_NOT_BRACKET = re.compile(rf'{STRING_PATTERN}|".*|[^"\[\]{{}}]+', re.DOTALL)
_ESCAPE = re.compile(r"\\(?:ud[89ab]..\\ud[c-f]|(?P<nul>u0000)|(?P<half>ud[89a-f])|.)", re.IGNORECASE)


def invalid(detail: str) -> Error:
    return Error(State.INVALID_TEXT_REPRESENTATION, f"invalid input syntax for type json: {detail}")


def _refuse_word(word: str) -> None:
    raise invalid(f'token "{word}" is invalid')


def in_range(number: Decimal) -> Decimal:
    """As a numeric holds it: with no exponent above zero, and no negative zero."""
    exponent = int(number.as_tuple().exponent)
    if exponent < -_MAX_SCALE or (number and number.adjusted() >= _MAX_WHOLE_DIGITS):
        raise overflow()
    number = number or number.copy_abs()
    return Decimal(f"{number:f}") if exponent > 0 else number


def overflow() -> Error:
    return Error(State.NUMERIC_VALUE_OUT_OF_RANGE, "value overflows numeric format")


def number_of(text: str) -> Decimal:
    try:
        return in_range(Decimal(text))
    except InvalidOperation:
        raise overflow() from None


def _digits(text: str) -> msgspec.Raw:
    return msgspec.Raw(text if _PLAIN_NUMBER.fullmatch(text) else f"{number_of(text):f}")


def _in_order(members: dict[str, Any]) -> dict[str, Any]:
    return {key: members[key] for key in keys_of(members)}


SYNTAX = json.JSONDecoder(parse_float=len, parse_int=len, parse_constant=_refuse_word)
_FOREIGN = json.JSONDecoder(object_hook=_in_order, parse_float=_digits, parse_int=_digits, parse_constant=_refuse_word)
_OWN = json.JSONDecoder(parse_float=Decimal, parse_int=Decimal)


def check_depth(text: str) -> str:
    if len(text) > MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH:
        steps = (1 if bracket in "[{" else -1 for bracket in _NOT_BRACKET.sub("", text))
        if any(depth > MAX_DEPTH for depth in accumulate(steps)):
            raise Error(State.STATEMENT_TOO_COMPLEX, f"JSON is nested more than {MAX_DEPTH} deep")
    return text


def check_escapes(text: str) -> str:
    """A json may hold these, but they can't become text."""
    for escape in _ESCAPE.finditer(text) if "\\u" in text else ():
        if escape["nul"]:
            raise Error(State.UNTRANSLATABLE_CHARACTER, r"unsupported Unicode escape sequence: \u0000 can't be text")
        if escape["half"]:
            raise invalid("Unicode surrogates must come in pairs")
    return text


def _decoded(decoder: json.JSONDecoder, text: str) -> Any:
    try:
        return decoder.decode(check_depth(text))
    except json.JSONDecodeError as problem:
        raise invalid(f"{problem.msg.removesuffix(' at').lower()} at character {problem.pos + 1}") from None


def checked(text: str) -> str:
    _decoded(SYNTAX, text)
    return text


def check_growth(characters: int) -> None:
    if characters > MAX_GROWTH:
        raise Error(State.PROGRAM_LIMIT_EXCEEDED, f"a jsonb would grow by more than {MAX_GROWTH} characters")


def normalized(text: str) -> str:
    if len(text) > 1000:
        check_growth(sum(map(int, _LARGE_EXPONENT.findall(text))))
    document = _decoded(_FOREIGN, text)
    check_escapes(text)
    return msgspec.json.format(msgspec.json.encode(document), indent=0).decode()


def load(jsonb: str) -> Any:
    return _OWN.decode(check_depth(jsonb))


def dump(document: Any) -> str:
    return check_depth(_written(document))


def _written(value: Any) -> str:
    kind = type(value)
    if kind is str:
        return quoted(value)
    if kind is Decimal:
        return f"{value:f}"
    if kind is dict:
        return "{" + ", ".join([f"{quoted(key)}: {_written(value[key])}" for key in keys_of(value)]) + "}"
    if kind is list:
        return "[" + ", ".join([_written(item) for item in value]) + "]"
    return "null" if value is None else "true" if value else "false"


def keys_of(members: dict[str, Any]) -> list[str]:
    """In jsonb's order: shorter first, in bytes."""
    return sorted(sorted(members), key=len if "".join(members).isascii() else _size)


def _size(key: str) -> int:
    return len(key.encode(errors="surrogatepass"))


def is_scalar(value: Any) -> bool:
    return type(value) not in (list, dict)


def refusal(message: str) -> Error:
    return Error(State.INVALID_PARAMETER_VALUE, message)
