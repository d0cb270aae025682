"""A parsed pattern."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from frazil.errors import Error, State
from frazil.sql.library.text.regexp.characters import CharacterSet


class Preference(Enum):
    LONGEST = auto()
    SHORTEST = auto()


class Place(Enum):
    TEXT_START = auto()
    TEXT_END = auto()
    LINE_START = auto()
    LINE_END = auto()
    WORD_START = auto()
    WORD_END = auto()
    WORD_EDGE = auto()
    NOT_WORD_EDGE = auto()


@dataclass(frozen=True, eq=False)
class Node:
    @property
    def parts(self) -> tuple["Node", ...]:
        """The nodes within it that consume text."""
        return ()

    @property
    def own_preference(self) -> Preference | None:
        return None

    @cached_property
    def preferences(self) -> tuple[Preference, ...]:
        """Those found anywhere within it. The first is that of the whole."""
        found = (self.own_preference, *(preference for part in self.parts for preference in part.preferences))
        return tuple(dict.fromkeys(filter(None, found)))

    @cached_property
    def is_lazy(self) -> bool:
        return self.preferences[:1] == (Preference.SHORTEST,)

    @cached_property
    def has_reference(self) -> bool:
        return isinstance(self, BackReference) or any(part.has_reference for part in self.parts)

    @cached_property
    def width(self) -> int | None:
        """The length of its matches, if all have the same."""
        widths = [part.width for part in self.parts if part.width is not None]
        if len(widths) < len(self.parts) or isinstance(self, BackReference):
            return None
        if isinstance(self, Repeat):
            return widths[0] * self.low if self.low == self.high else None
        if isinstance(self, Choice):
            return widths[0] if len(set(widths)) == 1 else None
        return 1 if isinstance(self, Character) else sum(widths)

    @cached_property
    def groups(self) -> frozenset[int]:
        return frozenset([self.number] if isinstance(self, Group) else []).union(*(part.groups for part in self.parts))


@dataclass(frozen=True, eq=False)
class Character(Node):
    among: CharacterSet


@dataclass(frozen=True, eq=False)
class Anchor(Node):
    place: Place


@dataclass(frozen=True, eq=False)
class Lookaround(Node):
    item: Node
    behind: bool
    negated: bool


@dataclass(frozen=True, eq=False)
class BackReference(Node):
    group: "Group"


@dataclass(frozen=True, eq=False)
class Group(Node):
    item: Node
    number: int

    @property
    def parts(self) -> tuple[Node, ...]:
        return (self.item,)


@dataclass(frozen=True, eq=False)
class Repeat(Node):
    item: Node
    low: int
    high: int | None
    preference: Preference | None  # {n} has none

    @property
    def parts(self) -> tuple[Node, ...]:
        return (self.item,)

    @property
    def own_preference(self) -> Preference | None:
        return self.preference


@dataclass(frozen=True, eq=False)
class Series(Node):
    """From left to right, each item takes as much of the text as it prefers."""

    items: tuple[Node, ...]

    @property
    def parts(self) -> tuple[Node, ...]:
        return self.items


@dataclass(frozen=True, eq=False)
class Choice(Node):
    branches: tuple[Node, ...]

    @property
    def parts(self) -> tuple[Node, ...]:
        return self.branches

    @property
    def own_preference(self) -> Preference | None:
        return Preference.LONGEST


def invalid(reason: str) -> Error:
    return Error(State.INVALID_REGULAR_EXPRESSION, f"invalid regular expression: {reason}")
