"""`generate_series` over timestamps."""

from frazil.errors import Error, State
from frazil.sql.bound import Constant, Expr, apply, constant
from frazil.sql.library.definitions import Call, builds
from frazil.sql.library.time.arithmetic import later_in_zone
from frazil.sql.library.time.forms import session_zone
from frazil.sql.library.time.gregorian import DAY
from frazil.sql.types import STRING, TIMESTAMP, TIMESTAMPTZ
from frazil.sql.values import Interval

_MOST_IN_PYTHON = 200_000


def series(start: int, stop: int, step: Interval, zone: str) -> list[int]:
    length = (step.months * 30 + step.days) * DAY + step.micros
    if not length:
        raise Error(State.INVALID_PARAMETER_VALUE, "step size cannot equal zero")
    values: list[int] = []
    while start <= stop if length > 0 else start >= stop:
        if len(values) == _MOST_IN_PYTHON:
            raise Error(State.PROGRAM_LIMIT_EXCEEDED, f"a series with this step can have {_MOST_IN_PYTHON} values")
        values.append(start)
        start = later_in_zone(start, step, zone)
    return values


@builds(
    "\n".join(f"generate_series({type_}, {type_}, interval) -> setof {type_}" for type_ in (TIMESTAMP, TIMESTAMPTZ))
)
def _series(call: Call, start: Expr, stop: Expr, step: Expr) -> Expr:
    is_zoned = start.type == TIMESTAMPTZ
    span = step.value if isinstance(step, Constant) and step.value else Interval()
    meets_summer_time = is_zoned and session_zone(call).rules and (span.months or span.days)
    # DuckDB takes no step whose parts have different signs.
    if not meets_summer_time and len({part > 0 for part in span if part}) == 1:
        return apply("generate_series", call.result, start, stop, step)
    # Not as a constant, or the whole series would be written into the SQL.
    zone = Expr((call.zone if is_zoned else constant("UTC")).sql, STRING)
    return call.python(series, start, stop, step, zone)
