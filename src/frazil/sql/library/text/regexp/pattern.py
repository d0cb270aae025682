"""A compiled pattern, which Python runs."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from frazil.sql.library.text.regexp.agreement import first_is_best, walk
from frazil.sql.library.text.regexp.matcher import Matcher, Spans
from frazil.sql.library.text.regexp.options import split_options
from frazil.sql.library.text.regexp.parser import Parser
from frazil.sql.library.text.regexp.positions import MAX_SECONDS, too_slow
from frazil.sql.library.text.regexp.spelling import RegexPackage

if TYPE_CHECKING:
    import regex

# The proof takes time with the square of a pattern's size.
_MAX_PROVEN_NODES = 1000
# A search that backtracks for more seconds than this starts again with the matcher, which does not.
_PATIENCE = 0.05


class Pattern:
    def __init__(self, source: str, flags: str) -> None:
        self._options, rest = split_options(source, flags)
        parser = Parser(rest, self._options)
        self.root = parser.parse()
        self.group_count = parser.group_count

    @cached_property
    def is_portable(self) -> bool:
        """Whether other engines find the same matches and groups."""
        is_small = sum(1 for _ in walk(self.root)) <= _MAX_PROVEN_NODES
        # A count of {0} drops a group from the tree, which would change the numbers of the rest.
        return is_small and len(self.root.groups) == self.group_count and first_is_best(self.root)

    @cached_property
    def _backtracker(self) -> "regex.Pattern[str] | None":
        import regex

        source = RegexPackage().spell(self.root) if self.is_portable else None
        return None if source is None else regex.compile(source, regex.VERSION1, cache_pattern=False)

    def is_in(self, text: str) -> bool:
        if self._backtracker or self.root.has_reference:
            return next(self.matches(text), None) is not None
        return bool(Matcher(self.root, text, self._options.ignore_case).starts)

    def matches(self, text: str, offset: int = 0) -> Iterator[Spans]:
        deadline = time.monotonic() + MAX_SECONDS
        if self._backtracker:
            with suppress(TimeoutError):
                while offset <= len(text) and (found := self._backtracker.search(text, offset, timeout=_PATIENCE)):
                    yield {number: span for number, span in enumerate(found.regs) if span[0] >= 0}
                    offset = _after(*found.span())
                    if time.monotonic() > deadline:
                        raise too_slow()
                return
        matcher = Matcher(self.root, text, self._options.ignore_case)
        while offset <= len(text) and (spans := matcher.search(offset)):
            yield spans
            offset = _after(*spans[0])


def _after(start: int, end: int) -> int:
    return end + (start == end)


compiled = lru_cache(512)(Pattern)
