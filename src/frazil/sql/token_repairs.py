"""Small changes to a run of tokens, where sqlglot's parser would misread it."""

from collections.abc import Iterator, Sequence

from sqlglot.tokenizer_core import Token, TokenType

from frazil.sql.functions import PARSED_AS
from frazil.sql.script import POSTGRES


def repaired(tokens: Sequence[Token]) -> Iterator[Token]:
    kinds = [*(token.token_type for token in tokens), None, None, None]
    resume = 0
    for index, token in enumerate(tokens):
        word = token.text.lower() if token.token_type is TokenType.VAR else None
        following = kinds[index + 1]
        if index < resume:
            continue
        if word == "pg_catalog" and following is TokenType.DOT and kinds[index + 3] is TokenType.L_PAREN:
            resume = index + 2  # after a dot, no function is recognized
        elif word in PARSED_AS and following is TokenType.L_PAREN:
            yield _in_place_of(token, TokenType.VAR, PARSED_AS[word])
        elif following is TokenType.STRING and kinds[index + 2] is TokenType.DCOLON and _is_type(token):
            # In `date '2020-01-01'::text` the cast would bind to the string alone.
            yield from (_in_place_of(token, TokenType.L_PAREN, "("), token, tokens[index + 1])
            yield _in_place_of(tokens[index + 1], TokenType.R_PAREN, ")")
            resume = index + 2
        else:
            yield token


def _is_type(token: Token) -> bool:
    return token.token_type in POSTGRES.parser_class.TYPE_TOKENS and token.token_type is not TokenType.NULL


def _in_place_of(token: Token, kind: TokenType, text: str) -> Token:
    return Token(kind, text, token.line, token.col, token.start, token.end)
