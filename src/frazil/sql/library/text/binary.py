"""Binary strings, and digests."""

import hashlib

from frazil.errors import Error, State
from frazil.sql.bound import Expr, constant
from frazil.sql.library.definitions import Call, builds, define, kernel
from frazil.sql.library.text.substrings import ANY_NULL, NEGATIVE_LENGTH

define("length(bytea) -> int4\noctet_length(bytea) -> int4", "octet_length($1)")
define("bit_length(bytea) -> int4", "octet_length($1) * 8")
define("md5(text) -> text\nmd5(bytea) -> text", "md5($1)")
define("sha256(bytea) -> bytea", "from_hex(sha256($1))")
define("to_hex(int4) -> text", "lower(hex($1::BIGINT & 4294967295))")
define("to_hex(int8) -> text", "lower(hex($1))")
define("substring(bytea, int4) -> bytea\nsubstr(bytea, int4) -> bytea", "$1[$2 * ($2 > 0)::INT:]")
define(
    "substring(bytea, int4, int4) -> bytea\nsubstr(bytea, int4, int4) -> bytea",
    f"""CASE WHEN {ANY_NULL} THEN NULL WHEN $3 < 0 THEN {NEGATIVE_LENGTH}
    ELSE $1[greatest($2, 1):greatest($2::BIGINT + $3 - 1, 0)] END""",
)


@builds("sha224(bytea) -> bytea\nsha384(bytea) -> bytea\nsha512(bytea) -> bytea")
def sha(call: Call, data: Expr) -> Expr:
    return call.python(digest, data, constant(call.name))


def digest(data: bytes, algorithm: str) -> bytes:
    return hashlib.new(algorithm, data).digest()


@kernel("position(bytea, bytea) -> int4")
def position(data: bytes, part: bytes) -> int:
    return data.find(part) + 1


@kernel("btrim(bytea, bytea) -> bytea")
def btrim(data: bytes, unwanted: bytes) -> bytes:
    return data.strip(unwanted)


@kernel("ltrim(bytea, bytea) -> bytea")
def ltrim(data: bytes, unwanted: bytes) -> bytes:
    return data.lstrip(unwanted)


@kernel("rtrim(bytea, bytea) -> bytea")
def rtrim(data: bytes, unwanted: bytes) -> bytes:
    return data.rstrip(unwanted)


@kernel("bit_count(bytea) -> int8")
def bit_count(data: bytes) -> int:
    return int.from_bytes(data).bit_count()


@kernel("get_byte(bytea, int4) -> int4")
def get_byte(data: bytes, index: int) -> int:
    _check_index(index, len(data))
    return data[index]


@kernel("set_byte(bytea, int4, int4) -> bytea")
def set_byte(data: bytes, index: int, value: int) -> bytes:
    _check_index(index, len(data))
    return data[:index] + bytes([value & 0xFF]) + data[index + 1 :]


@kernel("get_bit(bytea, int8) -> int4")
def get_bit(data: bytes, index: int) -> int:
    _check_index(index, len(data) * 8)
    return data[index // 8] >> index % 8 & 1


@kernel("set_bit(bytea, int8, int4) -> bytea")
def set_bit(data: bytes, index: int, value: int) -> bytes:
    old = get_bit(data, index)
    if value not in (0, 1):
        raise Error(State.INVALID_PARAMETER_VALUE, "new bit must be 0 or 1")
    return set_byte(data, index // 8, data[index // 8] ^ (old ^ value) << index % 8)


def _check_index(index: int, count: int) -> None:
    if not 0 <= index < count:
        raise Error(State.ARRAY_SUBSCRIPT_ERROR, f"index {index} out of valid range, 0..{count - 1}")
