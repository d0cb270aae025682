"""Reading bytea and uuid from text, and the casts of fixed."""

import re
from uuid import UUID

from frazil.errors import Error, State
from frazil.sql.library.definitions import define, kernel

_UUID = r"[0-9a-fA-F]{4}(?:-?[0-9a-fA-F]{4}){7}"

define("gen_random_uuid() -> uuid", "uuidv4()", volatile=True)


@kernel("cast(text) -> uuid", fast=f"CASE WHEN regexp_full_match($1, '{_UUID}') THEN TRY_CAST($1 AS UUID) END")
def parse_uuid(text: str) -> str:
    if not re.fullmatch(rf"{_UUID}|\{{{_UUID}\}}", text):
        raise Error(State.INVALID_TEXT_REPRESENTATION, f'invalid input syntax for type uuid: "{text}"')
    return str(UUID(text))


@kernel(
    "cast(text) -> bytea",
    fast=r"""CASE WHEN NOT contains($1, '\') THEN encode($1)
        WHEN regexp_full_match($1, '\\x([0-9a-fA-F]{2})*') THEN from_hex(substring($1, 3)) END""",
)
def parse_bytea(text: str) -> bytes:
    return from_hex(text[2:]) if text.startswith("\\x") else from_escapes(text)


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
