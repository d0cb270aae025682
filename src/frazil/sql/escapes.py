"""The escapes in string literals."""

import re

from frazil.errors import Error, State

_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_SPARK_CONTROLS = _CONTROLS | {"f": "f", "0": "\0", "Z": "\x1a", "%": "\\%", "_": "\\_"}
_BACKSLASH = re.compile(r"''|\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|(.))", re.DOTALL)
_SPARK_BACKSLASH = r"\\(?:([01][0-7]{2})|(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|(.))"


def require_valid_text(text: str) -> str:
    if bad := re.search("[\0\ud800-\udfff]", text):
        message = f"text can't hold the character U+{ord(bad[0]):04X}"
        raise Error(State.CHARACTER_NOT_IN_REPERTOIRE, message, position=bad.start() + 1)
    return text


def from_backslashes(body: str) -> str:
    """E'...'. An octal or a hexadecimal escape is one byte of UTF-8."""

    def unescaped(found: re.Match[str]) -> str:
        octal, hexadecimal, unicode, other = found.groups()
        if octal or hexadecimal:
            return f"\0{int(octal, 8) & 255 if octal else int(hexadecimal, 16):02x}\0"
        if other in ("u", "U"):
            raise Error(State.INVALID_ESCAPE_SEQUENCE, "invalid Unicode escape")
        return _character(unicode[1:]) if unicode else _CONTROLS.get(other, other) if other else "'"

    pieces = _BACKSLASH.sub(unescaped, body).split("\0")
    data = b"".join(bytes.fromhex(p) if index % 2 else _paired(p).encode() for index, p in enumerate(pieces))
    try:
        return require_valid_text(data.decode())
    except UnicodeDecodeError:
        raise Error(State.CHARACTER_NOT_IN_REPERTOIRE, 'invalid byte sequence for encoding "UTF8"') from None


def from_unicode_escapes(body: str, escape: str) -> str:
    """U&'...'"""

    def unescaped(found: re.Match[str]) -> str:
        if found[1] is None:
            raise Error(State.SYNTAX_ERROR, "invalid Unicode escape")
        return escape if found[1] == escape else _character(found[1])

    if escape in '0123456789abcdefABCDEF+" \t\n':
        raise Error(State.SYNTAX_ERROR, "invalid Unicode escape character")
    mark = re.escape(escape)
    return _paired(re.sub(rf"{mark}({mark}|[0-9a-fA-F]{{4}}|\+[0-9a-fA-F]{{6}})?", unescaped, body))


def from_spark_string(quoted: str) -> str:
    def unescaped(found: re.Match[str]) -> str:
        octal, unicode, other = found.groups()
        if octal or unicode:
            return chr(int(octal, 8)) if octal else _character(unicode[1:])
        return _SPARK_CONTROLS.get(other, other) if other else quoted[0]

    return require_valid_text(
        _paired(re.sub(f"{quoted[0] * 2}|{_SPARK_BACKSLASH}", unescaped, quoted[1:-1], flags=re.DOTALL))
    )


def _character(digits: str) -> str:
    if not 0 < int(digits, 16) <= 0x10FFFF:
        raise Error(State.SYNTAX_ERROR, "invalid Unicode escape value")
    return chr(int(digits, 16))


def _paired(text: str) -> str:
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise Error(State.SYNTAX_ERROR, "invalid Unicode surrogate pair") from None
