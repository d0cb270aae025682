"""Turns DuckDB's errors into ours. Through an Arrow stream they arrive as plain text, so text is what is matched."""

import re

from frazil.errors import Error, State
from frazil.sql.bound import RAISED

# The first match wins.
_STATES = [
    (re.compile(pattern, re.IGNORECASE), state)
    for pattern, state in (
        (r"^INTERRUPT|^Query interrupted", State.QUERY_CANCELED),
        (r"No space left on device|max_temp_directory_size", State.DISK_FULL),
        (r"^Out of Memory", State.OUT_OF_MEMORY),
        (r"^[\w ]+: [\w ]*(division|modulo) by zero", State.DIVISION_BY_ZERO),
        (r"^[\w ]+: (Max expression depth|memory exhausted|Maximum recursion|stack )", State.STATEMENT_TOO_COMPLEX),
        (r"^[\w ]+: More than one row returned", State.CARDINALITY_VIOLATION),
        (r"^Conversion.*Unimplemented type for cast", State.CANNOT_COERCE),
        (r"^[\w ]+: .*Map keys must be unique", State.DATA_EXCEPTION),
        (r"Unknown TimeZone", State.INVALID_PARAMETER_VALUE),
        (
            r"subtract infinite|Date out of range|not in timestamp range|Overflow in (timestamp|\w+ of INTERVAL)"
            r"|(Timestamp \w+|Interval value) .*out of range|with value \d+-\d\d-\d\d.* can't be cast"
            r"|convert Timestamp to higher precision|add interval to timestamp",
            State.DATETIME_FIELD_OVERFLOW,
        ),
        (r"^Conversion.*(date|time\w*) field value out of range", State.DATETIME_FIELD_OVERFLOW),
        (r"^Conversion.*(invalid (date|time\w*) field|to INTERVAL)", State.INVALID_DATETIME_FORMAT),
        (
            r"^Out of Range|^Conversion.*(out of range|Could not cast value|Failed to cast decimal value)|Overflow in",
            State.NUMERIC_VALUE_OUT_OF_RANGE,
        ),
        (r"^Conversion.*convert string ['\"][-+.e\d]+['\"] to (INT|DECIMAL)", State.NUMERIC_VALUE_OUT_OF_RANGE),
        (r"^Conversion|Malformed JSON", State.INVALID_TEXT_REPRESENTATION),
        (r"Could not parse string", State.INVALID_DATETIME_FORMAT),
        (r"^Binder.*interval cannot be 0", State.INVALID_PARAMETER_VALUE),
        (r"^Binder.*(GROUP BY|aggregate)", State.GROUPING_ERROR),
        (r"^Binder.*(No function matches|best candidate function|Cannot compare)", State.UNDEFINED_FUNCTION),
        (r"^Catalog.*function", State.UNDEFINED_FUNCTION),
        (r"^Binder.*Could not find key", State.UNDEFINED_COLUMN),
        (r"^(Binder|Mismatch Type|Invalid type)", State.DATATYPE_MISMATCH),
        (r"^(Parser|Syntax)", State.SYNTAX_ERROR),
        (r"^Not implemented", State.FEATURE_NOT_SUPPORTED),
        (r"^Permission", State.INSUFFICIENT_PRIVILEGE),
        (r"^IO", State.IO_ERROR),
        (r"^Invalid Input", State.DATA_EXCEPTION),
    )
]
# DuckDB's own advise settings and functions that a user does not have.
_MESSAGES = {
    State.DIVISION_BY_ZERO: "division by zero",
    State.CARDINALITY_VIOLATION: "more than one row returned by a subquery used as an expression",
    State.STATEMENT_TOO_COMPLEX: "the statement is nested too deeply",
}
_HINTS = {State.OUT_OF_MEMORY: "Raise memory_limit, or lower threads."}
# Only at the start: further on it could be part of a user's text.
_RAISED = re.compile(
    rf"Invalid Input Error: (?:Python exception[^:]*: \w+: )?{RAISED}(?P<state>\w{{5}}) (?P<message>.*)"
)
_NUMBER_NAMES = {"INT16": "smallint", "INT32": "integer", "INT64": "bigint", "INT128": "numeric", "FLOAT": "real"}
_NUMBER_TYPE = re.compile(rf"\b(?:{'|'.join(_NUMBER_NAMES)}|DECIMAL\(\d+,\d+\))")
_PREFIX = re.compile(r"^[A-Za-z ]+ Error: ")

# A damaged file can cause any of these, with a message that does not name it.
MAY_BE_DAMAGE = frozenset(
    {State.DATA_EXCEPTION, State.FEATURE_NOT_SUPPORTED, State.INTERNAL_ERROR, State.IO_ERROR, State.OUT_OF_MEMORY}
)


def translate(cause: BaseException) -> Error:
    if raised := _RAISED.match(str(cause)):
        return Error(raised["state"], raised["message"])
    first_line = str(cause).strip().partition("\n")[0]
    state = next((state for pattern, state in _STATES if pattern.search(first_line)), State.INTERNAL_ERROR)
    if state is State.QUERY_CANCELED:
        return canceled()
    message = _MESSAGES.get(state) or _PREFIX.sub("", first_line).rpartition("SetFallible(). Error: ")[2]
    if state is State.NUMERIC_VALUE_OUT_OF_RANGE and (types := _NUMBER_TYPE.findall(message)):
        message = f"{_NUMBER_NAMES.get(types[-1]) or types[-1].replace('DECIMAL', 'numeric')} out of range"
    return Error(state, message or type(cause).__name__, _HINTS.get(state))


def canceled() -> Error:
    return Error(State.QUERY_CANCELED, "canceling statement due to user request")


class SegmentLost(Error):
    """A hot segment was evicted or is damaged. The query can be planned again without it."""
