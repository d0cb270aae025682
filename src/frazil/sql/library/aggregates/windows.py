"""The functions that need OVER."""

from frazil.errors import State
from frazil.sql.bound import Constant, Expr, failure, sql
from frazil.sql.library.definitions import Call, Role, aggregate, builds
from frazil.sql.types import INT

for _name in ("row_number", "rank", "dense_rank"):
    aggregate(f"{_name}() -> int8", _name, Role.WINDOW)
for _name in ("percent_rank", "cume_dist"):
    aggregate(f"{_name}() -> float8", _name, Role.WINDOW)
for _name in ("first_value", "last_value"):
    aggregate(f"{_name}(anyelement) -> anyelement", _name, Role.WINDOW)
for _name in ("lag", "lead"):
    aggregate(f"{_name}(anyelement, int4 = 1, anyelement = NULL) -> anyelement", _name, Role.WINDOW)


@builds("ntile(int4) -> int4\nnth_value(anyelement, int4) -> anyelement", Role.WINDOW)
def with_count(call: Call, *arguments: Expr) -> Expr:
    *values, count = arguments
    if not (isinstance(count, Constant) and (count.value or 0) > 0):
        state = State.INVALID_ARGUMENT_FOR_NTH_VALUE_FUNCTION if values else State.INVALID_ARGUMENT_FOR_NTILE_FUNCTION
        refusal = failure(state, f"argument of {call.name} must be greater than zero")
        count = sql(f"CASE WHEN $1 <= 0 THEN {refusal} ELSE $1 END", INT, count)
    return call.aggregate(call.name, call.result, *values, count)
