"""The flags of a pattern, given beside it or at its start."""

import re
from enum import Enum, auto
from typing import Any, NamedTuple

from frazil.errors import Error, State
from frazil.sql.library.text.regexp.tree import invalid


class Flavor(Enum):
    ADVANCED = auto()
    EXTENDED = auto()
    BASIC = auto()
    LITERAL = auto()


class Options(NamedTuple):
    flavor: Flavor = Flavor.ADVANCED
    ignore_case: bool = False
    expanded: bool = False
    newline_stops: bool = False  # `.` and [^x]
    newline_anchors: bool = False  # ^ and $


_LETTERS: dict[str, dict[str, Any]] = {
    "b": {"flavor": Flavor.BASIC},
    "c": {"ignore_case": False},
    "e": {"flavor": Flavor.EXTENDED},
    "i": {"ignore_case": True},
    "m": {"newline_stops": True, "newline_anchors": True},
    "n": {"newline_stops": True, "newline_anchors": True},
    "p": {"newline_stops": True, "newline_anchors": False},
    "q": {"flavor": Flavor.LITERAL},
    "s": {"newline_stops": False, "newline_anchors": False},
    "t": {"expanded": False},
    "w": {"newline_stops": False, "newline_anchors": True},
    "x": {"expanded": True},
}


def split_options(pattern: str, flags: str) -> tuple[Options, str]:
    """The options, and the rest of the pattern."""
    options = Options()
    # Beside the pattern, PostgreSQL takes `e` for `b`.
    for letter in flags.replace("g", "").replace("e", "b"):
        if letter not in _LETTERS:
            raise Error(State.INVALID_PARAMETER_VALUE, f'invalid regular expression option: "{letter}"')
        options = options._replace(**_LETTERS[letter])
    if options.flavor is Flavor.LITERAL:
        if options.expanded or options.newline_stops or options.newline_anchors:
            raise invalid("invalid argument to regex function")
        return options, pattern
    if pattern.startswith("***="):
        return options._replace(flavor=Flavor.LITERAL), pattern[4:]
    if pattern.startswith("***:"):
        options, pattern = options._replace(flavor=Flavor.ADVANCED), pattern[4:]
    elif re.match(r"(?s)\*\*\*.", pattern):
        raise invalid("quantifier operand invalid")
    if options.flavor is Flavor.ADVANCED and (embedded := re.match(r"\(\?([^\W\d_]+)(\)?)", pattern)):
        if not embedded[2] or not set(embedded[1]) <= _LETTERS.keys():
            raise invalid("invalid embedded option")
        for letter in embedded[1]:
            options = options._replace(**_LETTERS[letter])
        pattern = pattern[embedded.end() :]
    return options, pattern
