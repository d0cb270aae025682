"""A cursor over a statement's tokens, for the statements that sqlglot misreads or doesn't know."""

from collections.abc import Callable
from typing import TypeVar

from sqlglot import exp
from sqlglot.errors import ParseError
from sqlglot.tokenizer_core import Token, TokenType

from frazil.errors import Error, State
from frazil.sql.names import Name, QualifiedName
from frazil.sql.script import POSTGRES, QUOTED, Statement, require_valid_text
from frazil.sql.token_repairs import repaired

T = TypeVar("T")

_MAX_NAME_LENGTH = 255
_NESTING = {TokenType.L_PAREN: 1, TokenType.L_BRACKET: 1, TokenType.R_PAREN: -1, TokenType.R_BRACKET: -1}


class Reader:
    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self._tokens = statement.tokens
        self._index = 0

    @property
    def current(self) -> Token | None:
        return self._tokens[self._index] if self._index < len(self._tokens) else None

    @property
    def position(self) -> int | None:
        return self.current.start + 1 if self.current else None

    def error(self, hint: str | None = None) -> Error:
        return self.statement.syntax_error(self.current, hint)

    def sees(self, *phrases: str) -> bool:
        return any(self._end_of(phrase) is not None for phrase in phrases)

    def accept(self, *phrases: str) -> str | None:
        """Step over the first of the phrases that comes next, and return it."""
        for phrase in phrases:
            if (end := self._end_of(phrase)) is not None:
                self._index = end
                return phrase
        return None

    def expect(self, *phrases: str) -> str:
        if found := self.accept(*phrases):
            return found
        raise self.error(f"Expected {' or '.join(phrases)}.")

    def finish(self) -> None:
        if self.current:
            raise self.error()

    def take(self) -> Token:
        if (token := self.current) is None:
            raise self.error()
        self._index += 1
        return token

    def name(self) -> Name:
        token = self.current
        quoted = token is not None and token.token_type is TokenType.IDENTIFIER
        if token is None or not token.text or not (quoted or _is_word(token)):
            raise self.error("Expected a name.")
        if len(token.text) > _MAX_NAME_LENGTH:
            raise Error(
                State.INVALID_NAME, f"a name can have at most {_MAX_NAME_LENGTH} characters", None, self.position
            )
        return Name.written(self.take().text, quoted, token.start + 1)

    def qualified_name(self) -> QualifiedName:
        return tuple(self.separated(self.name, "."))

    def sees_string(self) -> bool:
        return self.current is not None and self.current.token_type in QUOTED - {TokenType.IDENTIFIER}

    def string(self) -> str:
        if not self.sees_string():
            raise self.error("Expected a string in single quotes.")
        require_valid_text(text := self.take().text)
        return text

    def integer(self) -> int:
        token = self.current
        if (
            token is None
            or token.token_type is not TokenType.NUMBER
            or not token.text.isdecimal()
            or len(token.text) > 18
        ):
            raise self.error("Expected a whole number.")
        return int(self.take().text)

    def separated(self, item: Callable[[], T], separator: str = ",") -> list[T]:
        items = [item()]
        while self.accept(separator):
            items.append(item())
        return items

    def bracketed(self, item: Callable[[], T]) -> list[T]:
        self.expect("(")
        items = self.separated(item)
        self.expect(")")
        return items

    def rest(self) -> Statement:
        if self.current is None:
            raise self.error()
        rest = Statement(self.statement.script, self._tokens[self._index :])
        self._index = len(self._tokens)
        return rest

    def until(self, *stops: str, angle_brackets: bool = False) -> Statement:
        """The tokens up to a comma, a closing bracket or one of `stops`, outside any brackets of their own."""
        nesting = _NESTING | {TokenType.LT: 1, TokenType.GT: -1} if angle_brackets else _NESTING
        start, depth = self._index, 0
        while self.current and (depth or not self.sees(",", ")", *stops)):
            depth += nesting.get(self.take().token_type, 0)
        if self._index == start:
            raise self.error()
        return Statement(self.statement.script, self._tokens[start : self._index])

    def _end_of(self, phrase: str) -> int | None:
        wanted, index = phrase.split(), self._index
        while wanted:
            if index >= len(self._tokens) or self._tokens[index].token_type in QUOTED:
                return None
            # Some keywords of two words are one token.
            words = self._tokens[index].text.upper().split()
            if wanted[: len(words)] != words:
                return None
            wanted, index = wanted[len(words) :], index + 1
        return index


def _is_word(token: Token) -> bool:
    return token.token_type not in QUOTED and token.text.replace("$", "_").isidentifier()


def parse_tree(statement: Statement, into: type[exp.Expr] | None = None) -> exp.Expr:
    """Hand a statement, or a part of one, to sqlglot."""
    parser, tokens = POSTGRES.parser(), list(repaired(statement.tokens))
    try:
        tree = (parser.parse_into(into, tokens, statement.script) if into else parser.parse(tokens, statement.script))[
            0
        ]
    except ParseError as error:
        raise _syntax_error(statement, error) from None
    except (AttributeError, IndexError, TypeError, ValueError):
        # How sqlglot's function builders fail on arguments of the wrong number or kind.
        raise statement.syntax_error(tokens[0], "Check the arguments of the functions.") from None
    if tree is None:
        raise statement.syntax_error(tokens[0])
    return tree


def _syntax_error(statement: Statement, error: ParseError) -> Error:
    detail = error.errors[0] if error.errors else {}
    place = detail.get("line"), detail.get("col")
    token = next((token for token in statement.tokens if (token.line, token.col) == place), None)
    # Having run out of tokens, sqlglot blames the last one.
    ran_out = token is statement.tokens[-1] and not str(detail.get("description")).startswith("Invalid expression")
    return statement.syntax_error(None if ran_out else token)
