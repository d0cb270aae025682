"""SQL from -c, -f or a pipe."""

import os
import sys
from pathlib import Path

from frazil.cli.runner import Runner
from frazil.cli.terminal import show_error
from frazil.errors import Error, State
from frazil.server.failures import reportable

_INTERRUPTED = 130  # what shells report after SIGINT


def read_script(command: str | None, file: Path | None) -> str | None:
    """None when there is only a terminal to read from."""
    try:
        if command is not None:
            return os.fsencode(command).decode()
        if file is None and sys.stdin.isatty():
            return None
        with open(file or sys.stdin.fileno(), encoding="utf-8-sig", closefd=file is not None) as source:
            return source.read()
    except UnicodeDecodeError as cause:
        message = f"{file or 'the SQL'} is not UTF-8 text: {cause.reason} at byte {cause.start}"
        raise Error(State.CHARACTER_NOT_IN_REPERTOIRE, message) from cause
    except OSError as cause:
        state = State.UNDEFINED_FILE if isinstance(cause, FileNotFoundError) else State.IO_ERROR
        raise Error(state, f'could not read "{file or "standard input"}": {cause.strerror}') from cause


def run_script(runner: Runner, script: str) -> int:
    """Stops at the first error, shows it, and returns the exit status."""
    current = None
    try:
        with runner.interruptible():
            statements = runner.session.split(script)
            for statement in statements:
                current = statement if len(statements) > 1 else None
                runner.run(statement)
    except BrokenPipeError:
        raise
    except OSError as cause:
        show_error(Error(State.IO_ERROR, str(cause)))
        return 1
    except Exception as exception:
        show_error(reportable(exception), script, current.line if current else None)
        return _INTERRUPTED if runner.was_interrupted else 1
    return 0
