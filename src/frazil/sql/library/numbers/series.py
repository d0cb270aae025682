"""generate_series over numbers."""

from decimal import Decimal

from frazil.errors import Error, State
from frazil.sql.bound import Expr, failure
from frazil.sql.kernels import in_python
from frazil.sql.library.definitions import Call, builds
from frazil.sql.types import list_of
from frazil.sql.values import EXACT

MAX_NUMERIC_SERIES = 1_000_000
_NO_STEP = State.INVALID_PARAMETER_VALUE, "step size cannot equal zero"


@builds("generate_series(int4, int4, int4 = 1) -> setof int4\ngenerate_series(int8, int8, int8 = 1) -> setof int8")
def integers(call: Call, start: Expr, stop: Expr, step: Expr) -> Expr:
    return call.sql(
        f"CASE WHEN $3 = 0 THEN {failure(*_NO_STEP)} ELSE generate_series($1, $2, $3) END", start, stop, step
    )


@builds("generate_series(numeric, numeric, numeric = 1) -> setof numeric")
def numerics(call: Call, start: Expr, stop: Expr, step: Expr) -> Expr:
    values = call.resolver.unify([start, stop, step], call.name)
    return in_python(stepped, list_of(values[0].type), *values)


def stepped(start: Decimal, stop: Decimal, step: Decimal) -> list[Decimal]:
    if not step:
        raise Error(*_NO_STEP)
    steps = EXACT.divide(EXACT.subtract(stop, start), step)
    if steps >= MAX_NUMERIC_SERIES:
        raise Error(State.PROGRAM_LIMIT_EXCEEDED, f"a series of numerics can have at most {MAX_NUMERIC_SERIES} values")
    return [EXACT.fma(step, index, start) for index in range(int(steps) + 1 if steps >= 0 else 0)]
