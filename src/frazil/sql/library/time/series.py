"""`generate_series` over timestamps."""

from frazil.errors import Error, State
from frazil.sql.bound import Constant, Expr, constant, each, sql
from frazil.sql.library.definitions import Call, builds
from frazil.sql.library.time.arithmetic import later_in_zone
from frazil.sql.library.time.forms import GREENWICH, instant, local, session_zone
from frazil.sql.library.time.gregorian import DAY
from frazil.sql.types import TIMESTAMP, TIMESTAMPTZ, list_of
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
    zone = session_zone(call) if is_zoned and (span.months or span.days) else GREENWICH
    # DuckDB takes no step whose parts have different signs.
    if zone.rules or len({part > 0 for part in span if part}) != 1:
        return call.python(series, start, stop, step, call.zone if is_zoned else constant("UTC"))
    if not is_zoned:
        return call.sql("generate_series($1, $2, $3)", start, stop, step)
    plain = sql("generate_series($1, $2, $3)", list_of(TIMESTAMP), local(start, zone), local(stop, zone), step)
    return each(plain, lambda value: instant(value, zone))
