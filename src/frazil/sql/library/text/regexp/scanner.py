"""Reads the parts of a pattern that stand for characters: escapes and bracket expressions."""

import re

from frazil.sql.library.text.regexp.characters import CLASSES, NEWLINE, CharacterSet, cases_of, merged, other_cases
from frazil.sql.library.text.regexp.options import Flavor, Options
from frazil.sql.library.text.regexp.tree import invalid

_CONTROLS = dict(zip("abBefnrtv", "\a\b\\\x1b\f\n\r\t\v", strict=True))
_SHORTHANDS = {"d": CLASSES["digit"], "s": CLASSES["space"], "w": CLASSES["word"]}
_SHORTHANDS |= {letter.upper(): f"[^{source}]" for letter, source in _SHORTHANDS.items()}
_LARGEST_CODE = 0x7FFFFFFE
# POSIX's names for characters, in runs from a code. A slash separates synonyms.
_NAME_RUNS = {
    0: """NUL SOH STX ETX EOT ENQ ACK BEL/alert BS/backspace HT/tab LF/newline VT/vertical-tab FF/form-feed
        CR/carriage-return SO SI DLE DC1 DC2 DC3 DC4 NAK SYN ETB CAN EM SUB ESC IS4/FS IS3/GS IS2/RS IS1/US space
        exclamation-mark quotation-mark number-sign dollar-sign percent-sign ampersand apostrophe left-parenthesis
        right-parenthesis asterisk plus-sign comma hyphen/hyphen-minus period/full-stop slash/solidus zero one two three
        four five six seven eight nine colon semicolon less-than-sign equals-sign greater-than-sign question-mark
        commercial-at""",
    91: """left-square-bracket backslash/reverse-solidus right-square-bracket circumflex/circumflex-accent
        underscore/low-line grave-accent""",
    123: "left-brace/left-curly-bracket vertical-line right-brace/right-curly-bracket tilde DEL",
}
_NAMES = {
    name: code
    for first, run in _NAME_RUNS.items()
    for code, synonyms in enumerate(run.split(), first)
    for name in synonyms.split("/")
}


class Scanner:
    def __init__(self, pattern: str, options: Options) -> None:
        self.pattern, self.options, self.index = pattern, options, 0

    def peek(self, expected: str) -> re.Match[str] | None:
        return re.compile(expected, re.DOTALL).match(self.pattern, self.index)

    def take(self, expected: str) -> re.Match[str] | None:
        if found := self.peek(expected):
            self.index = found.end()
        return found

    def single(self, code: int) -> CharacterSet:
        return CharacterSet(merged(cases_of(code) if self.options.ignore_case else [(code, code)]))

    def escape(self) -> int | str:
        """What follows a backslash: the code of a character, or a class."""
        if found := self.take("[^a-zA-Z0-9]|[abBefnrtv]"):
            return ord(_CONTROLS.get(found[0], found[0]))
        if found := self.take("[dswDSW]"):
            return _SHORTHANDS[found[0]]
        if found := self.take("c(.)"):
            return ord(found[1]) & 0x1F
        if found := self.take("0[0-7]{0,2}|[1-3][0-7]{1,2}|[4-7][0-7]"):
            return int(found[0], 8)
        found = self.take("u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|x[0-9a-fA-F]{1,255}")
        if not found or int(found[0][1:], 16) > _LARGEST_CODE:
            raise invalid("invalid escape \\ sequence")
        return int(found[0][1:], 16)

    def bracket(self) -> CharacterSet:
        """What follows an opening bracket."""
        negated = bool(self.take(r"\^"))
        ranges = list(NEWLINE.ranges) if negated and self.options.newline_stops else []
        classes: list[str] = []
        start = self.index
        while self.index == start or not self.take("]"):
            if self.index > start and self.peek("-[^]]"):
                raise invalid("invalid character range")
            is_equivalence = self.peek(r"\[=")
            low = self._member()
            if isinstance(low, str):
                classes.append(low)
            elif not is_equivalence and self.take("-(?!])"):
                ranges += self._range(low)
            else:
                ranges += self.single(low).ranges
        return CharacterSet(merged(ranges), tuple(dict.fromkeys(classes)), negated)

    def _range(self, low: int) -> list[tuple[int, int]]:
        if self.peek(r"\[=") or isinstance(high := self._member(), str) or high < low:
            raise invalid("invalid character range")
        return [(low, high), *(other_cases(low, high) if self.options.ignore_case else ())]

    def _member(self) -> int | str:
        if found := self.take(r"\[:(.*?):]"):
            if found[1] not in CLASSES:
                raise invalid("invalid character class")
            return CLASSES["alpha" if self.options.ignore_case and found[1] in ("lower", "upper") else found[1]]
        if found := self.take(r"\[([.=])(.*?)\1]"):
            if len(found[2]) != 1 and found[2] not in _NAMES:
                raise invalid("invalid collating element")
            return _NAMES[found[2]] if found[2] in _NAMES else ord(found[2])
        if self.options.flavor is Flavor.ADVANCED and self.take(r"\\"):
            return self.escape()
        if found := self.take(r"(?!\[[:.=])."):
            return ord(found[0])
        raise invalid("brackets [] not balanced")
