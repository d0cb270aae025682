"""A path's text as a tree."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

from frazil.errors import Error, State
from frazil.sql.library.json.documents import number_of
from frazil.sql.library.json.path.patterns import compiled
from frazil.sql.library.json.path.tokens import syntax_error, tokens_of

MAX_DEPTH = 100
LAST_LEVEL = 2**32
COMPARISONS = ("==", "!=", "<>", "<", "<=", ">", ">=")
PREDICATES = frozenset({*COMPARISONS, "&&", "||", "!", "exists", "is unknown", "starts", "like_regex"})

_METHODS = ("type", "size", "double", "ceiling", "floor", "abs", "keyvalue", "datetime")
_LITERALS = {"null": None, "true": True, "false": False}
_POWERS = {"||": 1, "&&": 2, **dict.fromkeys((*COMPARISONS, "starts", "like_regex"), 3), "+": 4, "-": 4}
_POWERS |= dict.fromkeys("*/%", 5)
_UNARY = 6


class Node(NamedTuple):
    """A `chain` is an expression and then the accessors that follow it, which are nodes too."""

    name: str
    parts: tuple[Any, ...] = ()


class Path(NamedTuple):
    root: Node
    is_lax: bool


@lru_cache(256)
def parse_path(text: str) -> Path:
    parser = _Parser(text)
    if len(parser.tokens) == 1:
        raise Error(State.INVALID_TEXT_REPRESENTATION, f'invalid input syntax for type jsonpath: "{text[:80]}"')
    is_lax = parser.take("strict", "lax") != "strict"
    root = parser.expression()
    parser.literal("end")
    return Path(root, is_lax)


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = tokens_of(text)[::-1]
        self.enclosing: list[str] = []

    def peek(self) -> str:
        kind, text = self.tokens[-1]
        return text.lower() if kind == "mark" or (kind == "word" and text.replace("_", "").isalpha()) else ""

    def take(self, *words: str) -> str | None:
        return self.tokens.pop().text.lower() if self.peek() in words else None

    def expect(self, *words: str) -> None:
        for word in words:
            if not self.take(word):
                raise self.unexpected()

    def literal(self, *kinds: str) -> str:
        if self.tokens[-1].kind not in kinds:
            raise self.unexpected()
        return self.tokens.pop().text

    def unexpected(self) -> Error:
        kind, text = self.tokens[-1]
        return syntax_error("unexpected end" if kind == "end" else f'syntax error at or near "{text[:20]}"')

    @contextmanager
    def inside(self, construct: str) -> Iterator[None]:
        """Everything that nests counts, and so does each operator or accessor of a series."""
        depth = len(self.enclosing)
        self.deepen(construct)
        yield
        del self.enclosing[depth:]

    def deepen(self, construct: str = "") -> None:
        self.enclosing.append(construct)
        if len(self.enclosing) > MAX_DEPTH:
            raise Error(State.STATEMENT_TOO_COMPLEX, f"jsonpath is nested more than {MAX_DEPTH} deep")

    def checked(self, node: Node, is_predicate: bool) -> Node:
        if (node.name in PREDICATES) != is_predicate:
            raise self.unexpected()
        return node

    def value(self, above: int = 0) -> Node:
        return self.checked(self.expression(above), False)

    def bracketed(self, is_predicate: bool) -> Node:
        self.expect("(")
        node = self.checked(self.expression(), is_predicate)
        self.expect(")")
        return node

    def expression(self, above: int = 0) -> Node:
        with self.inside(""):
            left = self.operand()
            while (power := _POWERS.get(name := self.peek(), 0)) > above:
                is_logical = name in ("&&", "||")
                self.checked(left, is_logical)
                self.expect(name)
                self.deepen()
                if name == "like_regex":
                    right: Any = compiled(self.literal("string"), self.literal("string") if self.take("flag") else "")
                elif name == "starts":
                    self.expect("with")
                    kind = "value" if self.tokens[-1].kind == "string" else "variable"
                    right = Node(kind, (self.literal("string", "variable"),))
                else:
                    right = self.checked(self.expression(power), is_logical)
                left = Node(name, (left, right))
            return left

    def operand(self) -> Node:
        if sign := self.take("+", "-"):
            return Node("sign", (sign, self.value(_UNARY)))
        if self.take("!"):
            return Node("!", (self.operand() if self.peek() == "exists" else self.bracketed(True),))
        if self.take("exists"):
            return Node("exists", (self.bracketed(False),))
        chain = [self.primary()]
        if chain[0].name in PREDICATES and self.take("is"):
            self.expect("unknown")
            return Node("is unknown", (chain[0],))
        while mark := self.take(".", "[", "?"):
            self.deepen(mark)
            chain.append(self.member() if mark == "." else self.subscripts() if mark == "[" else self.filter())
            self.enclosing[-1] = ""
        return Node("chain", tuple(chain)) if len(chain) > 1 else chain[0]

    def primary(self) -> Node:
        if self.take("("):
            node = self.expression()
            self.expect(")")
            return node
        if name := self.take("$", "@", "last"):
            if name != "$" and {"@": "?", "last": "["}[name] not in self.enclosing:
                raise syntax_error(f"{name} is allowed only in {'filters' if name == '@' else 'array subscripts'}")
            return Node(name)
        kind, text = self.tokens[-1]
        self.literal("word" if text in _LITERALS else "", "string", "number", "variable")
        if kind == "variable":
            return Node(kind, (text,))
        return Node("value", (number_of(text) if kind == "number" else _LITERALS[text] if kind == "word" else text,))

    def filter(self) -> Node:
        return Node("?", (self.bracketed(True),))

    def member(self) -> Node:
        if self.take("*"):
            return Node(".*")
        if self.take("**"):
            first, last = 0, LAST_LEVEL
            if self.take("{"):
                first = self.level()
                last = self.level() if self.take("to") else first
                self.expect("}")
            return Node(".**", (first, last))
        method, key = self.peek(), self.literal("word", "string")
        if method not in _METHODS or not self.take("("):
            return Node(".", (key,))
        arguments = (self.literal("string"),) if method == "datetime" and self.peek() != ")" else ()
        self.expect(")")
        return Node(method, arguments)

    def level(self) -> int:
        if self.take("last"):
            return LAST_LEVEL
        if not self.tokens[-1].text.isdigit() or len(self.tokens[-1].text) > 9:
            raise self.unexpected()
        return int(self.literal("number"))

    def subscripts(self) -> Node:
        if self.take("*"):
            self.expect("]")
            return Node("[*]")
        ranges: list[tuple[Node, Node | None]] = []
        while not ranges or self.take(","):
            ranges.append((self.value(), self.value() if self.take("to") else None))
        self.expect("]")
        return Node("[]", tuple(ranges))
