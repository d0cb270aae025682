"""Proves of a pattern that the first match in order of priority, which other engines take, is PostgreSQL's too."""

from collections.abc import Iterator, Sequence
from itertools import combinations, takewhile

from frazil.sql.library.text.regexp.characters import CharacterSet
from frazil.sql.library.text.regexp.tree import (
    Anchor,
    Character,
    Choice,
    Group,
    Node,
    Place,
    Preference,
    Repeat,
    Series,
)


def first_is_best(root: Node) -> bool:
    if root.has_reference or _may_keep_stale_group(root):
        return False
    if _tries_best_first(root) or _takes_whole_run(root):
        return True
    # When the end is fixed, nothing is left but to share the text out from left to right.
    last = flattened(root)[-1]
    is_pinned = isinstance(root, Series) and isinstance(last, Anchor) and last.place is Place.TEXT_END
    return is_pinned and all(map(_tries_best_first, root.parts))


def _tries_best_first(node: Node) -> bool:
    if len(node.preferences) > 1:
        return False
    if _is_runs(node) or (not node.is_lazy and _is_decided(node, ())):
        return True
    if isinstance(node, Choice):
        # The parser has put the longest first.
        return not node.groups and all(branch.width is not None for branch in node.branches)
    varying = [part for part in node.parts if part.width is None or not _is_runs(part)]
    return isinstance(node, Series | Group) and len(varying) == 1 and _tries_best_first(varying[0])


def _takes_whole_run(root: Node) -> bool:
    r"""Like `^\s+|\s+$`: whichever branch matches takes all of one run of the same characters."""
    runs = set()
    for branch in root.parts:
        match flattened(branch):
            case [Anchor(), Repeat(Character(among), _, None, Preference.LONGEST)]:
                runs.add(among)
            case [Repeat(Character(among), _, None, Preference.LONGEST), Anchor(Place.TEXT_END)]:
                runs.add(among)
            case _:
                return False
    return isinstance(root, Choice) and len(runs) == 1


def _is_runs(node: Node) -> bool:
    """Nothing varies but the lengths of runs of one set of characters.

    Of two matches of such a series, the later (or the earlier) of each boundary makes a match too. So one match has
    every boundary at its best, and it comes first in any order of choosing them.
    """
    if isinstance(node, Repeat):
        return isinstance(node.item, Character) or (node.low == node.high and not node.item.preferences)
    return not isinstance(node, Choice) and all(map(_is_runs, node.parts))


def _is_decided(node: Node, following: Sequence[CharacterSet]) -> bool:
    """The text leaves one way to go on, so the only choice is where to stop, and a greedy engine stops last."""
    match node:
        case Series(items):
            for item in reversed(items):
                if not _is_decided(item, following):
                    return False
                following = [*outermost(item), *(following if may_be_empty(item) else ())]
            return True
        case Repeat(item, low, high):
            own = outermost(item)
            if may_be_empty(item) or (low != high and any(a.overlaps(b) for a in own for b in following)):
                return False
            return _is_decided(item, following if high == 1 else [*own, *following])
        case Choice(branches):
            if any(map(may_be_empty, branches)) or not all(_exclude_each_other(*p) for p in combinations(branches, 2)):
                return False
    return all(_is_decided(part, following) for part in node.parts)


def _exclude_each_other(a: Node, b: Node) -> bool:
    if not any(x.overlaps(y) for x in outermost(a) for y in outermost(b)):
        return True
    return not all(x.overlaps(y) for x, y in zip(_prefix(a), _prefix(b), strict=False))


def _prefix(node: Node) -> Iterator[CharacterSet]:
    consuming = (item for item in flattened(node) if not isinstance(item, Anchor))
    for item in takewhile(lambda item: isinstance(item, Character), consuming):
        yield from outermost(item)


def _may_keep_stale_group(node: Node) -> bool:
    """Other engines keep what an earlier round captured if the last one skips the group."""
    if isinstance(node, Repeat) and node.high != 1 and certain_groups(node.item) != node.groups:
        return True
    return any(map(_may_keep_stale_group, node.parts))


def certain_groups(node: Node) -> set[int]:
    """Those that take part in every match."""
    if isinstance(node, Choice) or (isinstance(node, Repeat) and node.low == 0):
        return set()
    return ({node.number} if isinstance(node, Group) else set()).union(*map(certain_groups, node.parts))


def may_be_empty(node: Node) -> bool:
    if isinstance(node, Choice):
        return any(map(may_be_empty, node.parts))
    is_optional = isinstance(node, Repeat) and node.low == 0
    return is_optional or (not isinstance(node, Character) and all(map(may_be_empty, node.parts)))


def outermost(node: Node, last: bool = False) -> list[CharacterSet]:
    """What the first character of a match can be, or the last."""
    found = [node.among] if isinstance(node, Character) else []
    for part in reversed(node.parts) if last else node.parts:
        found += outermost(part, last)
        if isinstance(node, Series) and not may_be_empty(part):
            break
    return list(dict.fromkeys(found))


def flattened(node: Node) -> list[Node]:
    return [leaf for item in node.items for leaf in flattened(item)] if isinstance(node, Series) else [node]


def walk(node: Node) -> Iterator[Node]:
    yield node
    for part in node.parts:
        yield from walk(part)
