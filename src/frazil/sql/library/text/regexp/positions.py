"""Runs a pattern from many places of a text at once, and so never backtracks.

A set of positions is an integer: bit i is the place before character i.
"""

import time
from collections.abc import Iterator
from functools import lru_cache

from frazil.errors import Error, State
from frazil.sql.library.text.regexp.characters import ANY, NEWLINE, WORD, CharacterSet
from frazil.sql.library.text.regexp.tree import (
    Anchor,
    BackReference,
    Character,
    Choice,
    Group,
    Lookaround,
    Node,
    Place,
    Repeat,
    Series,
)

MAX_SECONDS = 5
_ANYTHING = Repeat(Character(ANY), 0, None, None)


def too_slow() -> Error:
    return Error(State.PROGRAM_LIMIT_EXCEEDED, f"a regular expression took over {MAX_SECONDS} seconds on one value")


class _Digits(dict[int, str]):
    """For `str.translate`: 1 for a member of the set, and 0 for any other character."""

    def __init__(self, among: CharacterSet) -> None:
        self._among = among

    def __missing__(self, code: int) -> str:
        self[code] = "01"[self._among.has(chr(code))]
        return self[code]


_digits = lru_cache(256)(_Digits)


class Positions:
    def __init__(self, text: str) -> None:
        self.everywhere = (2 << len(text)) - 1
        self._reversed = text[::-1]
        self._known: dict[CharacterSet | Node, int] = {}
        self._deadline = time.monotonic() + MAX_SECONDS

    def check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise too_slow()

    def cross(self, node: Node, places: int, forward: bool = True, loosely: bool = False) -> int:
        """Where matches end that start at `places`; or backward, where those start that end there.

        A back-reference stands for whatever its group could match `loosely`, without constraints or references.
        """
        if not places:
            return 0
        match node:
            case Character():
                before = self._before(node.among)
                return (places & before) << 1 if forward else (places >> 1) & before
            case Series():
                for item in node.items if forward else reversed(node.items):
                    if not (places := self.cross(item, places, forward, loosely)):
                        break
                return places
            case Repeat():
                return self._repeat(node, places, forward, loosely)
            case Group():
                return self.cross(node.item, places, forward, loosely)
            case Choice():
                reached = 0
                for branch in node.branches:
                    reached |= self.cross(branch, places, forward, loosely)
                return reached
            case BackReference():
                return self.cross(_ANYTHING if loosely else node.group, places, forward, loosely=True)
        if node not in self._known:
            self._known[node] = self._holds(node)
        return places if loosely else places & self._known[node]

    def _repeat(self, node: Repeat, places: int, forward: bool, loosely: bool) -> int:
        self.check_time()
        for _ in range(node.low):
            places = self.cross(node.item, places, forward, loosely)
        if node.high is None and isinstance(node.item, Character):
            # Each round doubles the length of the runs that are crossed.
            runs, length = self._before(node.item.among), 1
            while further := ((places & runs) << length if forward else (places >> length) & runs) & ~places:
                places, runs, length = places | further, runs & (runs >> length), length * 2
            return places
        newest, count = places, node.low
        while newest and count != node.high:
            self.check_time()
            newest = self.cross(node.item, newest, forward, loosely) & ~places
            places, count = places | newest, count + 1
        return places

    def _before(self, among: CharacterSet) -> int:
        if (found := self._known.get(among)) is None:
            self.check_time()
            found = self._known[among] = int(self._reversed.translate(_digits(among)) or "0", 2)
        return found

    def _holds(self, constraint: Node) -> int:
        if isinstance(constraint, Lookaround):
            found = self.cross(constraint.item, self.everywhere, forward=constraint.behind)
            return self.everywhere ^ found if constraint.negated else found
        assert isinstance(constraint, Anchor)
        place, end = constraint.place, 1 << len(self._reversed)
        if place in (Place.TEXT_START, Place.TEXT_END):
            return 1 if place is Place.TEXT_START else end
        if place in (Place.LINE_START, Place.LINE_END):
            return self._before(NEWLINE) << 1 | 1 if place is Place.LINE_START else self._before(NEWLINE) | end
        word = self._before(WORD)
        edges = word ^ (word << 1)
        kinds = {Place.WORD_START: edges & word, Place.WORD_END: edges & ~word, Place.WORD_EDGE: edges}
        return kinds.get(place, self.everywhere ^ edges)


def in_order(places: int, nearest_first: bool) -> Iterator[int]:
    while places:
        place = (places & -places if nearest_first else places).bit_length() - 1
        yield place
        places ^= 1 << place
