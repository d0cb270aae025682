"""Matches by "Regular Expression Matching Rules": first the extent of the whole, and then each part's share of it."""

from collections.abc import Iterator, Sequence

from frazil.sql.library.text.regexp.characters import lower_of
from frazil.sql.library.text.regexp.positions import Positions, in_order
from frazil.sql.library.text.regexp.tree import BackReference, Choice, Group, Node, Repeat, Series

Spans = dict[int, tuple[int, int]]  # of the groups that took part; 0 is the whole match


class Matcher(Positions):
    def __init__(self, root: Node, text: str, ignore_case: bool) -> None:
        super().__init__(text)
        self._root = root
        self._compared = "".join(map(lower_of, text)) if ignore_case and root.has_reference else text
        self.starts = self.cross(root, self.everywhere, forward=False)

    def search(self, offset: int) -> Spans | None:
        for start in in_order(self.starts >> offset << offset, nearest_first=True):
            for end in in_order(self.cross(self._root, 1 << start), self._root.is_lazy):
                if (spans := self._share(self._root, start, end, {0: (start, end)})) is not None:
                    return spans
        return None

    def _share(self, node: Node, start: int, end: int, spans: Spans) -> Spans | None:
        """Adds the groups of a node that is known to cross this stretch. Only a back-reference can still fail."""
        self.check_time()
        if not node.groups and not node.has_reference:
            return spans
        match node:
            case Group():
                return self._share(node.item, start, end, spans | {node.number: (start, end)})
            case Series():
                return self._share_series(node.items, start, end, spans)
            case Choice():
                fitting = (branch for branch in node.branches if self.cross(branch, 1 << start) >> end & 1)
                return next(filter(None, (self._share(branch, start, end, spans) for branch in fitting)), None)
            case BackReference():
                return self._share(Repeat(node, 1, 1, None), start, end, spans)
            case Repeat(BackReference(group)):
                return spans if self._repeats(spans.get(group.number), node, start, end) else None
            case Repeat(item, low, high) if low and not item.has_reference:
                # Only the last round captures, and it gets what all the others leave.
                others = Repeat(item, low - 1, high and high - 1, node.preferences[0] if node.preferences else None)
                middles = self.cross(others, 1 << start) & self.cross(item, 1 << end, forward=False)
                return self._share(item, next(in_order(middles, node.is_lazy)), end, spans)
        assert isinstance(node, Repeat)
        return self._share_rounds(node, start, end, spans)

    def _share_series(self, items: Sequence[Node], start: int, end: int, spans: Spans) -> Spans | None:
        allowed_ends = [1 << end]
        for item in items[:0:-1]:
            allowed_ends.append(self.cross(item, allowed_ends[-1], forward=False))

        def ways(index: int, start: int, spans: Spans) -> Iterator[tuple[int, Spans]]:
            return self._ways(items[index], start, allowed_ends[-1 - index], spans)

        pending = [ways(0, start, spans)]
        while pending:
            if (way := next(pending[-1], None)) is None:
                pending.pop()
            elif len(pending) == len(items):
                return way[1]
            else:
                pending.append(ways(len(pending), *way))
        return None

    def _ways(self, node: Node, start: int, allowed_ends: int, spans: Spans) -> Iterator[tuple[int, Spans]]:
        for end in in_order(self.cross(node, 1 << start) & allowed_ends, node.is_lazy):
            if (shared := self._share(node, start, end, spans)) is not None:
                yield end, shared

    def _share_rounds(self, node: Repeat, start: int, end: int, spans: Spans) -> Spans | None:
        """Each round takes what the item prefers, and is empty only to make up the least count."""
        may_skip = start == end and node.low == 0
        if may_skip and node.item.is_lazy:
            return spans
        least = max(node.low, 1)
        most = max(min(end - start, node.high or end), least)
        can_finish = self.cross(Repeat(node.item, 0, None, None), 1 << end, forward=False)

        def ways(count: int, place: int) -> Iterator[tuple[int, Spans]]:
            may_be_empty = place == end or (count < least and least - count >= end - place)
            allowed_ends = 1 << end if count == most else can_finish
            return self._ways(node.item, place, allowed_ends if may_be_empty else allowed_ends & ~(1 << place), spans)

        pending, tried = [ways(1, start)], set()
        while pending:
            if (way := next(pending[-1], None)) is None:
                pending.pop()
            elif way[0] == end and len(pending) >= least:
                return way[1]
            elif (state := (way[0], len(pending) if node.high else min(len(pending), least))) not in tried:
                tried.add(state)
                pending.append(ways(len(pending) + 1, way[0]))
        return spans if may_skip else None

    def _repeats(self, span: tuple[int, int] | None, node: Repeat, start: int, end: int) -> bool:
        if span is None or span[0] == span[1]:
            return span is not None and start == end
        count, rest = divmod(end - start, span[1] - span[0])
        is_allowed = not rest and node.low <= count <= (node.high or count)
        return is_allowed and self._compared[start:end] == self._compared[span[0] : span[1]] * count
