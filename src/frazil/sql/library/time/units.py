"""The names of the units that `extract` and `date_trunc` take."""

from collections.abc import Collection

from frazil.errors import Error, State
from frazil.sql.library.time import words
from frazil.sql.types import INTERVAL, Type

_OF_CLOCK = ("microsecond", "millisecond", "second", "minute", "hour")
_OF_CALENDAR = ("day", "month", "quarter", "year", "decade", "century", "millennium")


def _chosen(word: str, unit: str | None, allowed: Collection[str], type_: Type | str) -> str:
    if unit is None:
        raise Error(State.INVALID_PARAMETER_VALUE, f'unit "{word}" not recognized for type {type_}')
    if unit not in allowed:
        raise Error(State.FEATURE_NOT_SUPPORTED, f'unit "{word}" not supported for type {type_}')
    return unit


def truncation_unit(word: str, type_: Type) -> str:
    allowed = (*_OF_CLOCK, *_OF_CALENDAR, *["week"] * (type_ != INTERVAL))
    return _chosen(word, words.unit_named(word.lower()), allowed, type_)


def extraction_unit(word: str, allowed: Collection[str], type_name: str) -> str:
    lower = word.lower()
    extra = {"epoch": "epoch", "nanosecond": "nanosecond", "nanoseconds": "nanosecond"}.get(lower)
    if extra == "nanosecond" and extra not in allowed:
        extra = None
    return _chosen(word, words.unit_named(lower) or words.LABELS.get(lower) or extra, allowed, type_name)
