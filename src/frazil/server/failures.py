"""What a user is told when something unexpected goes wrong."""

import logging

from frazil.errors import Error, State

_log = logging.getLogger("frazil.server")


def reportable(exception: Exception) -> Error:
    """Anything but an Error is our bug. Bugs are logged with their traceback."""
    if isinstance(exception, Error):
        error = exception
    else:
        error = Error(State.INTERNAL_ERROR, f"internal error: {type(exception).__name__}: {exception}")
    if error.sqlstate == State.INTERNAL_ERROR:
        _log.error("internal error", exc_info=exception)
    return error
