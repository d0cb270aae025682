"""Parses the advanced, extended and basic syntaxes of "Regular Expression Details" in PostgreSQL's manual."""

import re

from frazil.errors import Error, State
from frazil.sql.library.text.regexp.characters import ANY, NEWLINE, CharacterSet
from frazil.sql.library.text.regexp.options import Flavor, Options
from frazil.sql.library.text.regexp.scanner import Scanner
from frazil.sql.library.text.regexp.tree import (
    Anchor,
    BackReference,
    Character,
    Choice,
    Group,
    Lookaround,
    Node,
    Place,
    Preference,
    Repeat,
    Series,
    invalid,
)

MAX_LENGTH = 100_000
MAX_DEPTH = 40
_MAX_COUNT = 255
_BLANKS = r"(?:[^\S\x1c-\x1f\x85\xa0\u2007\u202f]|#[^\n]*)*"
_QUANTIFIERS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_CONSTRAINTS = {
    "A": Place.TEXT_START,
    "Z": Place.TEXT_END,
    "m": Place.WORD_START,
    "<": Place.WORD_START,
    "M": Place.WORD_END,
    ">": Place.WORD_END,
    "y": Place.WORD_EDGE,
    "Y": Place.NOT_WORD_EDGE,
}


class Parser(Scanner):
    def __init__(self, pattern: str, options: Options) -> None:
        super().__init__(pattern, options)
        self.group_count = 0
        self._closed: dict[int, Group] = {}
        self._depth = self._lookarounds = 0
        self._advanced, self._basic = options.flavor is Flavor.ADVANCED, options.flavor is Flavor.BASIC
        # The basic syntax puts a backslash before parentheses and braces.
        self._mark = r"\\" if self._basic else ""

    def parse(self) -> Node:
        if len(self.pattern) > MAX_LENGTH:
            raise Error(State.PROGRAM_LIMIT_EXCEEDED, f"a regular expression may have {MAX_LENGTH} characters")
        if self.options.flavor is Flavor.LITERAL:
            return Series(tuple(Character(self.single(ord(character))) for character in self.pattern))
        return self._choice()

    def _skip_blanks(self) -> None:
        if self.options.expanded:
            self.take(_BLANKS)

    def _skip_comments(self) -> None:
        self._skip_blanks()
        while self._advanced and self.take(r"\(\?#[^)]*\)?"):
            self._skip_blanks()

    def _choice(self) -> Node:
        branches = [self._branch()]
        while self.take(r"\|"):
            branches.append(self._branch())
        # Without groups their order means nothing, and this one lets other engines find the longest first.
        if not any(branch.groups or branch.width is None for branch in branches):
            branches.sort(key=lambda branch: -(branch.width or 0))
        return Choice(tuple(branches)) if len(branches) > 1 else branches[0]

    def _branch(self) -> Node:
        pieces: list[Node] = []
        end = r"\Z" + ("" if self._basic else r"|\|") + (rf"|{self._mark}\)" if self._depth else "")
        self._skip_comments()
        while not self.peek(end):
            pieces.append(self._constraint(not pieces) or self._quantified(self._atom(pieces)))
            self._skip_comments()
        return _series(pieces)

    def _constraint(self, is_first: bool) -> Node | None:
        by_line = self.options.newline_anchors
        if (is_first or not self._basic) and self.take(r"\^"):
            return Anchor(Place.LINE_START if by_line else Place.TEXT_START)
        if self.take(rf"\$(?={_BLANKS * self.options.expanded}(\Z|\\\)))" if self._basic else r"\$"):
            return Anchor(Place.LINE_END if by_line else Place.TEXT_END)
        found = self.take(r"\[\[:([<>]):]]") or (self._basic and self.take(r"\\([<>])"))
        if found := found or (self._advanced and self.take(r"\\([AZmMyY])")):
            return Anchor(_CONSTRAINTS[found[1]])
        if self._advanced and (look := self.take(r"\(\?(<?)([=!])")):
            self._lookarounds += 1
            item = self._enclosed()
            self._lookarounds -= 1
            return Lookaround(item, behind=bool(look[1]), negated=look[2] == "!")
        return None

    def _atom(self, before: list[Node]) -> Node:
        if self._advanced and self.take(r"\(\?:"):
            return self._enclosed()
        if self.take(rf"{self._mark}\("):
            return self._enclosed() if self._lookarounds else self._group()
        if self.take(r"\["):
            return Character(self.bracket())
        if self.take(r"\."):
            return Character(NEWLINE._replace(negated=True) if self.options.newline_stops else ANY)
        if self.options.flavor is not Flavor.EXTENDED and self.peek(rf"{self._mark}\)"):
            raise invalid("parentheses () not balanced")
        is_star = self._basic and self.peek(r"\*") and len(before) < 2 and all(map(_is_start, before))
        if not is_star and self._counts():
            raise invalid("quantifier operand invalid")
        if self.take(r"\\"):
            return self._escaped()
        self.index += 1
        return Character(self.single(ord(self.pattern[self.index - 1])))

    def _group(self) -> Group:
        self.group_count += 1
        number = self.group_count
        self._closed[number] = Group(self._enclosed(), number)
        return self._closed[number]

    def _enclosed(self) -> Node:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise Error(State.PROGRAM_LIMIT_EXCEEDED, f"a regular expression may nest {MAX_DEPTH} deep")
        inner = self._choice()
        if not self.take(rf"{self._mark}\)"):
            raise invalid("parentheses () not balanced")
        self._depth -= 1
        return inner

    def _escaped(self) -> Node:
        digits = self.peek("[1-9][0-9]{0,254}" if self._advanced else "[1-9]")
        # Several digits are an octal code, unless there are that many groups.
        if digits and self.options.flavor is not Flavor.EXTENDED and int(digits[0]) <= max(self.group_count, 9):
            self.index = digits.end()
            if self._lookarounds or int(digits[0]) not in self._closed:
                raise invalid("invalid backreference number")
            return BackReference(self._closed[int(digits[0])])
        plain = None if self._advanced else self.take(".")
        meaning = ord(plain[0]) if plain else self.escape()
        return Character(CharacterSet(classes=(meaning,)) if isinstance(meaning, str) else self.single(meaning))

    def _quantified(self, atom: Node) -> Node:
        self._skip_comments()
        if not (counts := self._counts()):
            return atom
        low, high, is_exact = counts
        preference = Preference.SHORTEST if self._advanced and self.take(r"\?") else Preference.LONGEST
        return Series(()) if high == 0 else Repeat(atom, low, high, None if is_exact else preference)

    def _counts(self) -> tuple[int, int | None, bool] | None:
        """Reads a quantifier: the least and the most, and whether it is written as one number."""
        if found := self.take(r"\*" if self._basic else "[*+?]"):
            return *_QUANTIFIERS[found[0]], False
        blanks = _BLANKS * self.options.expanded
        if not self.take(r"\\\{" if self._basic else rf"\{{(?=(?>{blanks})[0-9])"):
            return None
        inner = self.take(rf"([^}}]*){self._mark}}}")
        if not inner:
            raise invalid("braces {} not balanced")
        if found := re.fullmatch("([0-9]{0,9})(,([0-9]{0,9}))?", re.sub(blanks, "", inner[1])):
            low = int(found[1] or 0)
            high = int(found[3]) if found[3] else None if found[2] else low
            if low <= (_MAX_COUNT if high is None else high) <= _MAX_COUNT:
                return low, high, not found[2]
        raise invalid("invalid repetition count(s)")


def _is_start(node: Node) -> bool:
    return isinstance(node, Anchor) and node.place in (Place.TEXT_START, Place.LINE_START)


def _series(pieces: list[Node]) -> Series:
    """Neighbours that capture nothing and agree in preference take their share of a match as one item."""
    items: list[Node] = []
    run: list[Node] = []
    preferences: set[Preference] = set()
    for piece in pieces:
        preferences.update(piece.preferences)
        if piece.groups or piece.has_reference or len(preferences) > 1:
            items += [Series(tuple(run)), piece] if run else [piece]
            run, preferences = [], set()
        else:
            run.append(piece)
    return Series((*items, Series(tuple(run))) if items and run else (*items, *run))
