"""Writes a pattern in the syntax of another engine."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from frazil.sql.library.text.regexp.agreement import flattened, may_be_empty, outermost
from frazil.sql.library.text.regexp.characters import ANY, WORD, CharacterSet, Ranges, members
from frazil.sql.library.text.regexp.tree import (
    Anchor,
    Character,
    Choice,
    Group,
    Lookaround,
    Node,
    Place,
    Preference,
    Repeat,
    Series,
)

# With counts multiplied out. RE2 refuses counts whose product passes 1,000, and programs that pass its memory limit.
_MAX_COUNT = 1000
_MAX_RANGES = 20_000
_NO_CHARACTER = (0xD800, 0xD800)  # a surrogate
_NOT_WORD = WORD._replace(negated=True)
_ANCHORS = {Place.TEXT_START: r"\A", Place.LINE_START: "(?m:^)", Place.LINE_END: "(?m:$)"}


class _Inexpressible(Exception): ...


class Syntax(ABC):
    def __init__(self) -> None:
        self._ranges = 0

    def spell(self, root: Node) -> str | None:
        """None if the engine lacks something, or the pattern is too large for it."""
        try:
            return self._node(root, 1)
        except _Inexpressible:
            return None

    @abstractmethod
    def _characters(self, among: CharacterSet) -> str: ...

    @abstractmethod
    def _constraint(self, items: Sequence[Node], index: int, count: int) -> str: ...

    def _node(self, node: Node, count: int) -> str:
        items = flattened(node)
        return "".join(
            self._constraint(items, index, count) if isinstance(item, Anchor | Lookaround) else self._item(item, count)
            for index, item in enumerate(items)
        )

    def _item(self, node: Node, count: int) -> str:
        match node:
            case Character(among):
                text = self._characters(among)
                self._ranges += count * (text.count("-") + 1)
                if self._ranges <= _MAX_RANGES:
                    return text
            case Group(item):
                return f"({self._node(item, count)})"
            case Choice(branches):
                return f"(?:{'|'.join(self._node(branch, count) for branch in branches)})"
            case Repeat(item, low, high, preference) if (total := count * max(high or low, 1)) <= _MAX_COUNT:
                return f"(?:{self._node(item, total)}){{{low},{high or ''}}}{'?' * (preference is Preference.SHORTEST)}"
        raise _Inexpressible


class Re2(Syntax):
    """With `ascii_only`, right only for texts of ASCII, which is all that RE2's word boundaries know."""

    def __init__(self, ascii_only: bool) -> None:
        super().__init__()
        self._ascii_only = ascii_only

    def _characters(self, among: CharacterSet) -> str:
        ranges = members(among)
        if among == ANY:
            return "(?s:.)"
        if self._ascii_only:
            ranges = tuple((low, min(high, 127)) for low, high in ranges if low <= 127)
        if len(ranges) == 2 and ranges[1][0] - ranges[0][0] == ord("a") - ord("A"):
            # RE2 would take [Ss] for "s in any case", which among alternatives comes to include U+017F.
            ranges += (_NO_CHARACTER,)
        return f"[{_listed(ranges, 'x{{{:x}}}')}]" if ranges else r"[^\x00-\x{10ffff}]"

    def _constraint(self, items: Sequence[Node], index: int, count: int) -> str:
        node = items[index]
        place = node.place if isinstance(node, Anchor) else None
        if place is Place.TEXT_END:
            return r"\z"
        if place in _ANCHORS:
            return _ANCHORS[place]
        if self._ascii_only and place in (Place.WORD_EDGE, Place.NOT_WORD_EDGE):
            return r"\b" if place is Place.WORD_EDGE else r"\B"
        if self._ascii_only and place in (Place.WORD_START, Place.WORD_END):
            # Any edge will do if the pattern itself puts a word on the inner side.
            is_end = place is Place.WORD_END
            inner = Series(tuple(items[:index] if is_end else items[index:]))
            if not may_be_empty(inner) and not any(map(_NOT_WORD.overlaps, outermost(inner, last=is_end))):
                return r"\b"
        raise _Inexpressible


class RegexPackage(Syntax):
    def _characters(self, among: CharacterSet) -> str:
        inner = _listed(among.ranges, "U{:08x}") + "".join(among.classes)
        return f"[{'^' * among.negated}{inner}]" if inner else "(?s:.)" if among.negated else "(?!)"

    def _constraint(self, items: Sequence[Node], index: int, count: int) -> str:
        node, word = items[index], self._characters(WORD)
        if isinstance(node, Lookaround):
            return f"(?{'<' * node.behind}{'!' if node.negated else '='}{self._node(node.item, count)})"
        assert isinstance(node, Anchor)
        start, end = f"(?<!{word})(?={word})", f"(?<={word})(?!{word})"
        own = {Place.TEXT_END: r"\Z", Place.WORD_START: start, Place.WORD_END: end}
        own |= {Place.WORD_EDGE: f"(?:{start}|{end})", Place.NOT_WORD_EDGE: f"(?!{start}|{end})"}
        return (_ANCHORS | own)[node.place]


def _listed(ranges: Ranges, escape: str) -> str:
    def written(code: int) -> str:
        return chr(code) if chr(code).isalnum() else "\\" + escape.format(code)

    return "".join(written(low) if low == high else f"{written(low)}-{written(high)}" for low, high in ranges)
