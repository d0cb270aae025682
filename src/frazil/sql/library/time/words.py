"""Splits the text of a date, a time or an interval into fields, as PostgreSQL's appendix B describes."""

import re
from enum import Enum, auto
from typing import NamedTuple

from frazil.errors import Error, State
from frazil.sql.library.time.gregorian import MONTHS, WEEKDAYS


class Shape(Enum):
    NUMBER = auto()  # 12 or 12.5
    DATE = auto()  # 2020-01-02, or a zone's name
    CLOCK = auto()  # 10:30
    SIGNED = auto()  # -08:00
    WORD = auto()


class Token(NamedTuple):
    shape: Shape
    text: str


class BadInput(Exception):
    """What is wrong with a text, before it is known which text that is."""

    def __init__(self, state: State = State.INVALID_DATETIME_FORMAT) -> None:
        self.state = state

    def about(self, text: str, type_name: str) -> Error:
        problem = {
            State.INVALID_DATETIME_FORMAT: f"invalid input syntax for type {type_name}",
            State.DATETIME_FIELD_OVERFLOW: "date/time field value out of range",
            State.INTERVAL_FIELD_OVERFLOW: "interval field value out of range",
            State.INVALID_TIME_ZONE_DISPLACEMENT_VALUE: "time zone displacement out of range",
        }[self.state]
        return Error(self.state, f'{problem}: "{text}"')


def overflow() -> BadInput:
    return BadInput(State.DATETIME_FIELD_OVERFLOW)


_SPELLINGS = {
    "microsecond": "us usec usecs usecond useconds microsecon",
    "millisecond": "ms msec msecs msecond mseconds millisecon",
    "second": "s sec secs second seconds",
    "minute": "m min mins minute minutes",
    "hour": "h hr hrs hour hours",
    "day": "d day days",
    "week": "w week weeks",
    "month": "mon mons month months",
    "quarter": "qtr quarter",
    "year": "y yr yrs year years",
    "decade": "dec decs decade decades",
    "century": "c cent century centuries",
    "millennium": "mil mils millennia millennium",
    "timezone": "timezone",
    "timezone_hour": "timezone_h",
    "timezone_minute": "timezone_m",
}
_UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}

MONTH_NUMBERS = {name.lower()[:size]: n for n, name in enumerate(MONTHS, 1) for size in (3, 9)} | {"sept": 9}
WEEKDAY_WORDS = {name.lower()[:size] for name in WEEKDAYS for size in (3, 9)} | {"tues", "weds", "thur", "thurs"}
DAYS_FROM_TODAY = {"yesterday": -1, "today": 0, "tomorrow": 1}
SPECIAL_VALUES = ("epoch", "infinity", "-infinity")
# These say what the next number is, as in J2451187 and y2001m02d04.
LABELS = {"y": "year", "m": "month", "d": "day", "h": "hour", "mm": "minute", "s": "second"}
LABELS |= dict.fromkeys(("j", "jd", "julian"), "julian") | {name: name for name in ("dow", "doy", "isodow", "isoyear")}
_KEYWORDS = {*MONTH_NUMBERS, *WEEKDAY_WORDS, *DAYS_FROM_TODAY, *SPECIAL_VALUES, *LABELS}
_KEYWORDS |= {"ad", "bc", "am", "pm", "at", "on", "t", "dst", "now", "allballs"}

_MOST_TOKENS, _MOST_CHARACTERS = 25, 256
_TOKEN = re.compile(
    r"""(?P<CLOCK>\d+:[\d:.]*)
    | (?P<DATE>\d+(?P<mark>[-/.])(?:\d+(?P=mark)(?:\d|(?P=mark))*|(?!\d)(?:[a-z\d]|(?P=mark))*)|\d+[-/]\d+)
    | (?P<NUMBER>\d+(?:\.\d+)?|\.\d*)
    | (?P<SIGNED>[-+]\s*\d[-\d:.]*)
    | (?P<WORD>(?:[-+]\s*)?[a-z]+)
    | [\s!-*,/:-@\[-`{-~]+""",
    re.VERBOSE | re.ASCII,
)
_REST_OF_NAME = re.compile(r"[-+/_.:a-z0-9]*")
_CLOCK = re.compile(r"(\d+):(\d*)(?::(\d*))?(\.\d*)?")


def unit_named(word: str) -> str | None:
    """Only ten letters count."""
    return _UNITS.get(word[:10])


def tokens_of(text: str) -> list[Token]:
    text, position = text.lower(), 0
    tokens: list[Token] = []
    while position < len(text):
        if not (found := _TOKEN.match(text, position)) or len(tokens) > _MOST_TOKENS:
            raise BadInput
        position = found.end()
        if not found.lastgroup:
            continue
        token = Token(Shape[found.lastgroup], "".join(found[0].split()))
        if token.text.isalpha() and (following := text[position : position + 1]):
            goes_on = following in "-/." or (following in "+0123456789" and token.text not in _KEYWORDS)
            if goes_on and (rest := _REST_OF_NAME.match(text, position)):
                token, position = Token(Shape.DATE, token.text + rest[0]), rest.end()
        tokens.append(token)
    if len(tokens) > _MOST_TOKENS or sum(len(token.text) + 1 for token in tokens) > _MOST_CHARACTERS:
        raise BadInput
    return tokens


def fraction_of(text: str) -> float:
    """Of a point and the digits after it, or of no text."""
    return float(f"0{text}")


def clock_fields(text: str, starts_with_minutes: bool = False) -> tuple[int, int, int, float]:
    """Hours, minutes, seconds and their fraction. Two numbers with a fraction are minutes and seconds."""
    if not (found := _CLOCK.fullmatch(text)):
        raise BadInput
    hours, minutes, seconds = (int(part or 0) for part in found.groups()[:3])
    if found[3] is None and (found[4] or starts_with_minutes):
        hours, minutes, seconds = 0, hours, minutes
    if minutes > 59 or seconds > 60:
        raise overflow()
    return hours, minutes, seconds, fraction_of(found[4] or "")
