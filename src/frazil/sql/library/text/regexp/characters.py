"""Sets of characters, with the classes and the case of the C.UTF-8 locale."""

import sys
from bisect import bisect_right
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

Ranges = tuple[tuple[int, int], ...]  # of code points, with both ends; in order, and apart

_LAST_CASED = 0x1FFFF
_BLOCK = 512
_SPACE = r"[\t-\r \u1680\u2000-\u2006\u2008-\u200a\u2028\u2029\u205f\u3000]"
_ALNUM = r"[\p{Alphabetic}\p{Nd}]"
_PRINT = r"[^\p{Cc}\p{Cn}\p{Cs}\u2028\u2029]"
# In the syntax of the `regex` package.
CLASSES = {
    "alnum": _ALNUM,
    "alpha": f"[{_ALNUM}--[0-9]]",
    "ascii": r"[\x00-\x7f]",
    "blank": r"[ \t]",
    "cntrl": r"[\x00-\x1f\x7f-\x9f]",
    "digit": "[0-9]",
    "graph": f"[{_PRINT}--{_SPACE}]",
    "lower": r"[\p{Lowercase}\u01c5\u01c8\u01cb\u01f2]",
    "print": _PRINT,
    "punct": f"[{_PRINT}--{_SPACE}--{_ALNUM}]",
    "space": _SPACE,
    "upper": r"[\p{Uppercase}\p{Lt}]",
    "word": f"[{_ALNUM}_]",
    "xdigit": "[0-9A-Fa-f]",
}


class CharacterSet(NamedTuple):
    ranges: Ranges = ()
    classes: tuple[str, ...] = ()  # each in the syntax of the `regex` package
    negated: bool = False

    def has(self, character: str) -> bool:
        return _meets(members(self), ord(character), ord(character))

    def overlaps(self, other: "CharacterSet") -> bool:
        fewer, more = sorted((members(self), members(other)), key=len)
        return any(_meets(more, low, high) for low, high in fewer)


ANY = CharacterSet(negated=True)
NEWLINE = CharacterSet(((10, 10),))
WORD = CharacterSet(classes=(CLASSES["word"],))


@lru_cache(1024)
def members(characters: CharacterSet) -> Ranges:
    ranges = merged([*characters.ranges, *(pair for source in characters.classes for pair in _class_members(source))])
    if not characters.negated:
        return ranges
    lows, highs = [0, *(high + 1 for _, high in ranges)], [*(low - 1 for low, _ in ranges), sys.maxunicode]
    return merged(zip(lows, highs, strict=True))


def merged(ranges: Iterable[tuple[int, int]]) -> Ranges:
    result: list[tuple[int, int]] = []
    for low, high in sorted((low, min(high, sys.maxunicode)) for low, high in ranges):
        if result and low <= result[-1][1] + 1:
            result[-1] = (result[-1][0], max(high, result[-1][1]))
        elif low <= high:
            result.append((low, high))
    return tuple(result)


def _meets(ranges: Ranges, low: int, high: int) -> bool:
    index = bisect_right(ranges, (high, sys.maxunicode))
    return index > 0 and ranges[index - 1][1] >= low


@cache
def _class_members(source: str) -> Ranges:
    import numpy
    import regex

    everything = numpy.arange(sys.maxunicode + 1, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    return tuple((run.start(), run.end() - 1) for run in regex.finditer(f"{source}+", everything, regex.VERSION1))


def lower_of(character: str) -> str:
    return character.lower()[0]


def upper_of(character: str) -> str:
    return next(form for form in (character.upper(), character.title(), character) if len(form) == 1)


def cases_of(code: int) -> list[tuple[int, int]]:
    forms = (lower_of(chr(code)), upper_of(chr(code))) if code <= sys.maxunicode else ()
    return [(ord(form), ord(form)) for form in forms]


def other_cases(low: int, high: int) -> list[tuple[int, int]]:
    """What ignoring case adds to a range."""
    blocks = range(low // _BLOCK, min(high, _LAST_CASED) // _BLOCK + 1)
    pairs = (pair for block in blocks for pair in _case_pairs(block))
    return [(other, other) for code, other in pairs if low <= code <= high and not low <= other <= high]


@cache
def _case_pairs(block: int) -> list[tuple[int, int]]:
    codes = range(block * _BLOCK, (block + 1) * _BLOCK)
    return [(code, other) for code in codes for other, _ in cases_of(code) if other != code]
