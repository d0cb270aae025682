"""The words of a path."""

import re
from typing import NamedTuple

from frazil.errors import Error, State
from frazil.sql.library.json.documents import check_escapes, invalid

_PLAIN = r'[^?%$.\[\]{}()|&!=<>@#,*:+/\\"\s-]'
_QUOTED = r'(?:[^"\\]|\\.)*+'
_TOKEN = re.compile(
    rf"""(?P<space>\s+|/\*.*?\*/)
    |(?P<number>(?>(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?))(?P<junk>{_PLAIN})?
    |"(?P<string>{_QUOTED})"|\$"(?P<quoted_variable>{_QUOTED})"|\$(?P<variable>{_PLAIN}+)
    |(?P<word>(?:{_PLAIN}|\\u\{{\w+\}}|\\.)++)
    |(?P<mark>&&|\|\||\*\*|[<>=!]=|<>|[^"\\/]|/(?!\*))""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPE = re.compile(r"\\(?:u([\da-fA-F]{4})|u\{([\da-fA-F]{1,6})\}|x([\da-fA-F]{2})|(.))", re.DOTALL | re.ASCII)
_CONTROLS = dict(zip("bfnrtv", "\b\f\n\r\t\v", strict=True))


class Token(NamedTuple):
    kind: str
    text: str


def syntax_error(problem: str) -> Error:
    return Error(State.SYNTAX_ERROR, f"{problem} in jsonpath input")


def tokens_of(path: str) -> list[Token]:
    tokens, position = [], 0
    while position < len(path):
        found = _TOKEN.match(path, position)
        if found is None or found.lastgroup in (None, "junk"):
            raise syntax_error(f'syntax error at or near "{path[position : position + 20]}"')
        kind, position = str(found.lastgroup), found.end()
        if kind != "space":
            tokens.append(Token(kind.removeprefix("quoted_"), _unescaped(found[kind])))
    return [*tokens, Token("end", "")]


def _unescaped(text: str) -> str:
    try:
        return _ESCAPE.sub(_character, text).encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        raise invalid("Unicode surrogates must come in pairs") from None


def _character(escape: re.Match[str]) -> str:
    letter, code = escape[4], int(escape[1] or escape[2] or escape[3] or "1", 16)
    if letter in ("u", "x") or code > 0x10FFFF:
        raise syntax_error("invalid escape sequence")
    if code == 0:
        check_escapes(r"\u0000")
    return _CONTROLS.get(letter, letter) if letter else chr(code)
