"""How the files in tests/spark write values. Spark's venv imports this too."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal


def cell(value: object) -> str:
    """Types can be told apart: `1`, `1.50BD`, `~1.5` for a float, `'text'`, `{x: 1}` for a struct or a map."""
    match value:
        case None:
            return "NULL"
        case float():
            return f"~{value + 0.0:.12g}"
        case Decimal():
            return f"{value:f}BD"
        case datetime() if value.tzinfo:
            return f"{value.astimezone(UTC).replace(tzinfo=None).isoformat()}Z"
        case date():
            return value.isoformat()
        case timedelta():
            return f"{value.total_seconds()}s"
        case list():
            return f"[{', '.join(map(cell, value))}]"
        case dict():
            return (
                "{"
                + ", ".join(f"{key if isinstance(key, str) else cell(key)}: {cell(v)}" for key, v in value.items())
                + "}"
            )
    return repr(value)


def lines(columns: list[str], rows: list[list]) -> tuple[str, ...]:
    return (" | ".join(columns), *(" | ".join(map(cell, row)) for row in rows))
