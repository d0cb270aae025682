"""Code points and normal forms."""

import re
import sys
import unicodedata
from typing import Literal, get_args

from frazil.errors import Error, State
from frazil.sql.bound import Expr, constant_text
from frazil.sql.library.definitions import Call, builds, define, kernel

_Form = Literal["NFC", "NFD", "NFKC", "NFKD"]
_SURROGATES = range(0xD800, 0xE000)
_ESCAPE = re.compile(r"\\(\\|u?[0-9a-fA-F]{4}|\+[0-9a-fA-F]{6}|U[0-9a-fA-F]{8}|)")

define("ascii(text) -> int4", "ascii($1)")


@kernel("chr(int4) -> text", fast=f"CASE WHEN $1 BETWEEN 1 AND {_SURROGATES.start - 1} THEN chr($1) END")
def character(code: int) -> str:
    if code < 0:
        raise Error(State.INVALID_PARAMETER_VALUE, "character number must be positive")
    if not 0 < code <= sys.maxunicode or code in _SURROGATES:
        raise Error(State.PROGRAM_LIMIT_EXCEEDED, f"requested character not valid for encoding: {code}")
    return chr(code)


@builds("normalize(text, text = 'NFC') -> text")
def normalize(call: Call, text: Expr, form: Expr) -> Expr:
    return call.sql("nfc_normalize($1)", text) if constant_text(form) == "NFC" else call.python(normalized, text, form)


def normalized(text: str, form: str) -> str:
    known: dict[str, _Form] = {name: name for name in get_args(_Form)}
    if form.upper() not in known:
        raise Error(State.INVALID_PARAMETER_VALUE, f"invalid normalization form: {form}")
    return unicodedata.normalize(known[form.upper()], text)


@kernel("is_normalized(text, text = 'NFC') -> bool", fast="CASE WHEN $2 = 'NFC' THEN nfc_normalize($1) = $1 END")
def is_normalized(text: str, form: str) -> bool:
    return normalized(text, form) == text


@kernel("unistr(text) -> text")
def unistr(text: str) -> str:
    try:
        return _ESCAPE.sub(_unescaped, text).encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise Error(State.SYNTAX_ERROR, "invalid Unicode surrogate pair") from None


def _unescaped(escape: re.Match[str]) -> str:
    if escape[1] == "\\":
        return "\\"
    if not escape[1]:
        hint = r"Unicode escapes must be \XXXX, \+XXXXXX, \uXXXX, or \UXXXXXXXX."
        raise Error(State.SYNTAX_ERROR, "invalid Unicode escape", hint)
    code = int(escape[1].lstrip("uU+"), 16)
    if not 0 < code <= sys.maxunicode:
        raise Error(State.INVALID_PARAMETER_VALUE, f"invalid Unicode code point: {code:04X}")
    return chr(code)
