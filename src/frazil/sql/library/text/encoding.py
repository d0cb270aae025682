"""Binary strings written as text: hex, base64 and escape."""

import base64
import re

from frazil.errors import Error, State
from frazil.sql.bound import Expr, constant_text
from frazil.sql.library.definitions import Call, builds, kernel

HEX_PAIRS = "([0-9a-fA-F]{2})*"
_BASE64 = "([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"
_NATIVE = {"hex": "lower(hex($1))", "base64": r"regexp_replace(to_base64($1), '[^=]{76}', '\0' || chr(10), 'g')"}


@builds("encode(bytea, text) -> text")
def encode(call: Call, data: Expr, form: Expr) -> Expr:
    template = _NATIVE.get(constant_text(form) or "")
    return call.sql(template, data) if template else call.python(encoded, data, form)


def encoded(data: bytes, form: str) -> str:
    match form.lower():
        case "hex":
            return data.hex()
        case "base64":
            return re.sub("[^=]{76}", "\\g<0>\n", base64.b64encode(data).decode())
        case "escape":
            return re.sub(rb"[\0\x80-\xff]", lambda byte: b"\\%03o" % byte[0][0], data.replace(b"\\", b"\\\\")).decode()
    raise _unrecognized(form)


@kernel(
    "decode(text, text) -> bytea",
    fast=f"""CASE WHEN $2 = 'hex' AND regexp_full_match($1, '{HEX_PAIRS}') THEN from_hex($1)
        WHEN $2 = 'base64' AND regexp_full_match($1, '{_BASE64}') THEN from_base64($1) END""",
)
def decode(text: str, form: str) -> bytes:
    if not (decoder := {"hex": from_hex, "base64": _from_base64, "escape": from_escapes}.get(form.lower())):
        raise _unrecognized(form)
    return decoder(text)


def _from_base64(text: str) -> bytes:
    text = re.sub("[ \t\r\n]", "", text)
    if wrong := re.search("[^A-Za-z0-9+/=]", text):
        raise Error(State.INVALID_PARAMETER_VALUE, f'invalid symbol "{wrong[0]}" found while decoding base64 sequence')
    padding = len(text.partition("=")[0])
    if len(text) % 4 or (padding < len(text) and padding % 4 < 2):
        raise Error(State.INVALID_PARAMETER_VALUE, "invalid base64 end sequence")
    # PostgreSQL reads on after padding, and takes as few bytes from each later group as from the padded one.
    data, whole = base64.b64decode(text.replace("=", "A")), padding // 4 * 3
    return data[:whole] + b"".join(data[start : start + padding % 4 - 1] for start in range(whole, len(data), 3))


def _unrecognized(form: str) -> Error:
    return Error(State.INVALID_PARAMETER_VALUE, f'unrecognized encoding: "{form}"')


def from_hex(text: str) -> bytes:
    good = re.match(r"(?:[ \t\r\n]|[0-9a-fA-F]{2})*+[0-9a-fA-F]?", text)
    assert good
    if good.end() < len(text):
        raise Error(State.INVALID_PARAMETER_VALUE, f'invalid hexadecimal digit: "{text[good.end()]}"')
    try:
        return bytes.fromhex(text)
    except ValueError:
        raise Error(State.INVALID_PARAMETER_VALUE, "invalid hexadecimal data: odd number of digits") from None


def from_escapes(text: str) -> bytes:
    def byte(escape: re.Match[bytes]) -> bytes:
        if not escape[1]:
            raise Error(State.INVALID_TEXT_REPRESENTATION, "invalid input syntax for type bytea")
        return b"\\" if escape[1] == b"\\" else bytes([int(escape[1], 8)])

    return re.sub(rb"\\(\\|[0-3][0-7][0-7]|)", byte, text.encode())
