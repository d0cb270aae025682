"""How large a function may make a value."""

from frazil.errors import Error, State
from frazil.sql.bound import failure

MAX_BYTES = 2**28
_MESSAGE = "requested length too large: the limit is 256 MB"
# Raise it within an argument: DuckDB computes constant calls even in a branch that is not taken.
TOO_LARGE = failure(State.PROGRAM_LIMIT_EXCEEDED, _MESSAGE)


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise Error(State.PROGRAM_LIMIT_EXCEEDED, _MESSAGE)
