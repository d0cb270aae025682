"""Reads .slt files: blocks of `query` or `error <SQLSTATE>`, SQL, and after `----` names and rows."""

from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal


@dataclass
class Block:
    line: int
    directive: list[str]
    sql: str
    expected: list[str]


def read_blocks(path):
    line = 1
    for text in path.read_text().rstrip("\n").split("\n\n"):
        if not text.startswith("#"):
            directive, _, rest = text.partition("\n")
            sql, _, expected = rest.partition("\n----\n")
            yield Block(line, directive.split(), sql, expected.split("\n"))
        line += text.count("\n") + 2


def render(names, rows):
    return [" | ".join(names), *(" | ".join(map(_cell, row)) for row in rows)]


def _cell(value):
    """Numbers are compared by value: where PostgreSQL has a numeric, Frazil may have a float."""
    if value is None:
        return "NULL"
    if isinstance(value, float | Decimal):
        return f"{value:.12g}" if isinstance(value, float) else f"{float(value):.12g}"
    if isinstance(value, datetime) and value.tzinfo:
        return str(value.astimezone(UTC))
    return repr(value) if isinstance(value, str) else str(value)
