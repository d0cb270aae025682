"""The functions of regular expressions, as Python computes them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from frazil.errors import Error, State
from frazil.sql.library.text.limits import check_size
from frazil.sql.library.text.regexp.matcher import Spans
from frazil.sql.library.text.regexp.pattern import Pattern, compiled


def like(text: str, pattern: str, flags: str) -> bool:
    return _without_global(pattern, flags).is_in(text)


def substring(text: str, pattern: str) -> str | None:
    return substr(text, pattern, 1, 1, "", 1)


def match(text: str, pattern: str, flags: str) -> list[str | None] | None:
    _without_global(pattern, flags)
    return next(iter(matches(text, pattern, flags)), None)


def matches(text: str, pattern: str, flags: str) -> list[list[str | None]]:
    regexp = compiled(pattern, flags)
    numbers = range(1, regexp.group_count + 1) or [0]
    found = islice(regexp.matches(text), None if "g" in flags else 1)
    return [[_part(text, spans.get(number)) for number in numbers] for spans in found]


def count(text: str, pattern: str, start: int, flags: str) -> int:
    _check("start", start, 1)
    return sum(1 for _ in _without_global(pattern, flags).matches(text, start - 1))


def instr(text: str, pattern: str, start: int, n: int, endoption: int, flags: str, subexpr: int) -> int:
    _check("endoption", endoption, 0, 1)
    span = _nth(text, pattern, start, n, flags, subexpr)
    return span[endoption] + 1 if span else 0


def substr(text: str, pattern: str, start: int, n: int, flags: str, subexpr: int) -> str | None:
    return _part(text, _nth(text, pattern, start, n, flags, subexpr))


def split(text: str, pattern: str, flags: str) -> list[str]:
    parts, kept, previous_end = [], 0, 0
    for spans in _without_global(pattern, flags).matches(text):
        start, end = spans[0]
        # An empty match does not count at either end of the text, nor right after another match.
        if start < len(text) and end > previous_end:
            parts.append(text[kept:start])
            kept = end
        previous_end = end
    return [*parts, text[kept:]]


def replace(text: str, pattern: str, replacement: str, flags: str) -> str:
    return replace_nth(text, pattern, replacement, 1, 0 if "g" in flags else 1, flags)


def replace_nth(text: str, pattern: str, replacement: str, start: int, n: int, flags: str) -> str:
    _check("start", start, 1)
    _check("n", n, 0)
    found: Iterator[Spans] = compiled(pattern, flags).matches(text, start - 1)
    parts, kept, size = [], 0, 0
    for spans in islice(found, n - 1, n) if n else found:
        parts.append(text[kept : spans[0][0]])
        for piece in replacement_pieces(replacement):
            parts.append(piece if isinstance(piece, str) else _part(text, spans.get(piece)) or "")
            check_size(size := size + len(parts[-1]))
        kept = spans[0][1]
    return "".join(parts) + text[kept:]


@lru_cache(64)
def replacement_pieces(replacement: str) -> list[str | int]:
    """Texts, and the numbers of groups."""
    pieces = enumerate(re.split(r"\\([1-9&\\])", replacement))
    return [int(piece.replace("&", "0")) if index % 2 and piece != "\\" else piece for index, piece in pieces if piece]


def _nth(text: str, pattern: str, start: int, n: int, flags: str, subexpr: int) -> tuple[int, int] | None:
    _check("start", start, 1)
    _check("n", n, 1)
    _check("subexpr", subexpr, 0)
    regexp = _without_global(pattern, flags)
    spans = next(islice(regexp.matches(text, start - 1), n - 1, None), {})
    return spans.get(0 if subexpr == 1 and not regexp.group_count else subexpr)


def _part(text: str, span: tuple[int, int] | None) -> str | None:
    return text[span[0] : span[1]] if span else None


def _without_global(pattern: str, flags: str) -> Pattern:
    if "g" in flags:
        raise Error(State.INVALID_PARAMETER_VALUE, 'only regexp_matches and regexp_replace support the "global" option')
    return compiled(pattern, flags)


def _check(name: str, value: int, least: int, most: int = 2**31) -> None:
    if not least <= value <= most:
        raise Error(State.INVALID_PARAMETER_VALUE, f'invalid value for parameter "{name}": {value}')
