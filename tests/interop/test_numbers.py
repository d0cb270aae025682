"""Arithmetic on random numerics of every width gives a real PostgreSQL's values, or overflows aloud."""

import random
from decimal import Context, Decimal

import pytest

import frazil

WIDE = Context(prec=200)
TYPES = [(5, 0), (7, 2), (18, 2), (18, 9), (19, 0), (25, 6), (38, 2), (38, 10), (38, 20), (30, 25)]
EXACT = ["a + b", "a - b", "a % b", "div(a, b)", "round(a, 1)", "trunc(a, -1)", "ceil(a)", "a < b", "a = b"]
ROUNDED = ["a * b", "a / b", "a / 8", "a / 0.3", "avg(a) OVER (ORDER BY n ROWS 2 PRECEDING)"]


def value(chance, precision, scale):
    digits = chance.randint(1, min(precision, scale + 8))
    return f"{WIDE.scaleb(Decimal(chance.randrange(1, 10**digits) * chance.choice([1, -1])), -scale):f}"


@pytest.mark.parametrize("left", TYPES, ids=str)
def test_columns(db, postgres, left):
    chance, compared = random.Random(str(left)), 0
    for right in chance.sample(TYPES, 4):
        rows = ", ".join(f"({n}, '{value(chance, *left)}', '{value(chance, *right)}')" for n in range(40))
        source = f"(SELECT n, a::numeric{left} AS a, b::numeric{right} AS b FROM (VALUES {rows}) v(n, a, b)) t"
        for expression in EXACT + ROUNDED:
            # Larger quotients don't fit.
            query = f"SELECT {expression} FROM {source} WHERE abs(a::float8 / b::float8) < 1e12 ORDER BY n"
            expected = [cell for (cell,) in postgres.execute(query).fetchall()]
            try:
                found = [cell for (cell,) in db.sql(query).fetchall()]
            except frazil.Error as error:
                assert (error.sqlstate, expression) == ("22003", "a * b") and max(left[1], right[1]) > 20
                continue
            for own, true in zip(found, expected, strict=True):
                if expression in EXACT:
                    assert own == true, (expression, left, right)
                else:
                    last_place = Decimal(1).scaleb(max(own.as_tuple().exponent, true.as_tuple().exponent))
                    assert abs(WIDE.subtract(own, true)) <= last_place, (expression, left, right)
            compared += len(found)
    assert compared > 1000
