"""Cuts SQL text into statements, and refuses the malformed token runs that sqlglot would let through."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from sqlglot.dialects.postgres import Postgres
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from frazil.errors import Error, State

MAX_STATEMENT_SIZE = 16 * 1024**2
MAX_NESTING = 40
MAX_PARAMETERS = 65_535
POSTGRES = Postgres()

QUOTED = frozenset(
    {TokenType.STRING, TokenType.BYTE_STRING, TokenType.HEREDOC_STRING, TokenType.UNICODE_STRING, TokenType.IDENTIFIER}
)
_OPENERS = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE)
_CLOSERS = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE)
_CLAUSES = (TokenType.FROM, TokenType.WHERE, TokenType.GROUP_BY, TokenType.ORDER_BY, TokenType.HAVING, TokenType.LIMIT)
_NEVER_AFTER_COMMA = frozenset({TokenType.COMMA, TokenType.UNION, *_CLOSERS, *_CLAUSES})
_NEVER_BEFORE_COMMA = frozenset({TokenType.SELECT, TokenType.GROUP_BY, TokenType.ORDER_BY, *_OPENERS})
_LEXEME = re.compile(r"""--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|(\$\w*\$).*?\1|(?P<open>['"]|/\*|\$\w*\$)""", re.DOTALL)


class _Tokenizer(Postgres.Tokenizer):
    # Otherwise all that follows CALL, SHOW or EXPLAIN comes back as one token.
    COMMANDS: ClassVar[set[TokenType]] = set()
    # Otherwise `$1,$2` opens a dollar-quoted string with the tag `1,`.
    KEYWORDS: ClassVar[dict[str, TokenType]] = Postgres.Tokenizer.KEYWORDS | {
        f"${digit}": TokenType.DOLLAR for digit in range(10)
    }


@dataclass(frozen=True)
class Statement:
    """Token offsets, and so error positions, refer to the whole `script`."""

    script: str
    tokens: Sequence[Token]

    @property
    def text(self) -> str:
        return self.script[self.tokens[0].start : self.tokens[-1].end + 1]

    @property
    def words(self) -> list[str]:
        return [token.text.upper() for token in self.tokens]

    @cached_property
    def parameter_count(self) -> int:
        pairs = zip(self.tokens, self.tokens[1:], strict=False)
        numbers = (after.text for token, after in pairs if token.token_type is TokenType.PARAMETER)
        count = max((int(number[:9]) for number in numbers if number.isdecimal()), default=0)
        if count > MAX_PARAMETERS:
            raise Error(State.PROGRAM_LIMIT_EXCEEDED, f"a statement can have at most {MAX_PARAMETERS} parameters")
        return count

    def with_numbered_parameters(self) -> "Statement":
        """`?, ?` -> `$1, $2`"""
        tokens: list[Token] = []
        count = 0
        for token in self.tokens:
            if token.token_type is TokenType.PLACEHOLDER:
                count += 1
                tokens += _parameter(token, str(count))
            else:
                tokens.append(token)
        return Statement(self.script, tokens)

    def syntax_error(self, token: Token | None, hint: str | None = None) -> Error:
        if token is None:
            return Error(State.SYNTAX_ERROR, "syntax error at end of input", hint, self.tokens[-1].end + 2)
        near = self.script[token.start : token.end + 1][:60]
        return Error(State.SYNTAX_ERROR, f'syntax error at or near "{near}"', hint, token.start + 1)

    def check_shape(self) -> None:
        depth = 0
        for token, following in zip(self.tokens, [*self.tokens[1:], None], strict=True):
            kind = token.token_type
            depth += (kind in _OPENERS) - (kind in _CLOSERS)
            if depth > MAX_NESTING:
                message = f"brackets are nested more than {MAX_NESTING} deep"
                raise Error(State.STATEMENT_TOO_COMPLEX, message, position=token.start + 1)
            if following is None:
                if kind is TokenType.COMMA:
                    raise self.syntax_error(None)
            elif _is_misplaced(following, token):
                raise self.syntax_error(following)


def _is_misplaced(token: Token, before: Token) -> bool:
    kind, kind_before = token.token_type, before.token_type
    if kind_before is TokenType.NUMBER:
        return kind is TokenType.VAR and token.start == before.end + 1  # sqlglot reads 1_000 as 1 with an alias
    if kind_before is TokenType.STRING:
        return kind is TokenType.STRING and token.line == before.line
    if kind_before is TokenType.COMMA:
        return kind in _NEVER_AFTER_COMMA
    return kind is TokenType.COMMA and kind_before in _NEVER_BEFORE_COMMA


def split(script: str) -> list[Statement]:
    if len(script) > MAX_STATEMENT_SIZE:
        raise Error(
            State.PROGRAM_LIMIT_EXCEEDED, f"SQL text is longer than the limit of {MAX_STATEMENT_SIZE} characters"
        )
    require_valid_text(script)
    return [Statement(script, tokens) for tokens in _between_semicolons(_tokenize(script))]


def is_complete(script: str) -> bool:
    try:
        tokens = _tokenize(script)
    except Error:
        return False
    return bool(tokens) and tokens[-1].token_type is TokenType.SEMICOLON


def require_valid_text(text: str) -> None:
    if bad := re.search("[\0\ud800-\udfff]", text):
        message = f"text can't hold the character U+{ord(bad[0]):04X}"
        raise Error(State.CHARACTER_NOT_IN_REPERTOIRE, message, position=bad.start() + 1)


def _tokenize(script: str) -> list[Token]:
    try:
        tokens = _Tokenizer(POSTGRES).tokenize(script)
        return _with_whole_parameters(tokens) if "$" in script else tokens
    except TokenError:
        opening = next((found for found in _LEXEME.finditer(script) if found["open"]), None)
        if opening is None:
            raise Error(State.SYNTAX_ERROR, "syntax error in a quoted literal", position=1) from None
        what = {'"': "quoted identifier", "/*": "comment"}.get(opening[0], "quoted string")
        raise Error(State.SYNTAX_ERROR, f"unterminated {what}", position=opening.start() + 1) from None


def _with_whole_parameters(tokens: list[Token]) -> list[Token]:
    """`$12` is read as `$1` and `2`, and the parser wants `$` and `12`."""
    joined: list[Token] = []
    for token in tokens:
        continues = (
            len(joined) > 1 and joined[-2].token_type is TokenType.PARAMETER and token.start == joined[-1].end + 1
        )
        if token.token_type is TokenType.DOLLAR and token.text[1:].isdecimal():
            joined += _parameter(token, token.text[1:])
        elif token.token_type is TokenType.NUMBER and continues:
            joined[-1].text, joined[-1].end = joined[-1].text + token.text, token.end
        else:
            joined.append(token)
    return joined


def _parameter(at: Token, number: str) -> tuple[Token, Token]:
    place = at.line, at.col, at.start, at.end
    return Token(TokenType.PARAMETER, "$", *place), Token(TokenType.NUMBER, number, *place)


def _between_semicolons(tokens: list[Token]) -> Iterator[list[Token]]:
    start = 0
    for end in [*(i for i, token in enumerate(tokens) if token.token_type is TokenType.SEMICOLON), len(tokens)]:
        if end > start:
            yield tokens[start:end]
        start = end + 1
