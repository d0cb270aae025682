"""Compares query results strictly: integers, decimals, dates and text exactly, and floats to twelve digits.
So are quotients that PostgreSQL had to round.

Rows must come in the same order, except among rows whose ORDER BY keys are equal, where SQL promises none.
"""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import groupby

import pyarrow as pa

Row = Sequence[object]
_FLOAT_TOLERANCE = 1e-12
_LONGEST_EXACT_SCALE = 6  # of any sum or product in the TPC queries
_ORDER_BY = re.compile(r"\bORDER\s+BY\b", re.IGNORECASE)
_PLAIN_KEY = re.compile(r"\s*(\w+)(\s+(ASC|DESC))?(\s+NULLS\s+(FIRST|LAST))?(\s+LIMIT\s+\d+)?[\s;]*", re.IGNORECASE)


def rows_of(table: pa.Table) -> list[Row]:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def parse_rows(rows: Sequence[Sequence[str]], schema: pa.Schema) -> pa.Table:
    """Reads values that were printed as text, with NULL as the empty string. Refuses to drop a digit."""
    columns = list(zip(*rows, strict=True)) or [()] * len(schema)
    arrays = [pa.array([value or None for value in column], pa.string()) for column in columns]
    return pa.table(arrays, names=schema.names).cast(schema)


def assert_same_answer(sql: str, actual: pa.Table, expected: pa.Table) -> None:
    if actual.shape != expected.shape:
        raise AssertionError(f"got {actual.shape} rows and columns, expected {expected.shape}")
    keys = _sort_columns(sql, expected.column_names)
    pairs = zip(_settle_ties(rows_of(actual), keys), _settle_ties(rows_of(expected), keys), strict=True)
    for number, (got, wanted) in enumerate(pairs, 1):
        if not all(map(_same_value, got, wanted)):
            raise AssertionError(f"row {number}: got {got}, expected {wanted}")


def _sort_columns(sql: str, names: Sequence[str]) -> Sequence[int]:
    """All of them if a key is not a column of the result, so that the order must be the very same."""
    *before, clause = _ORDER_BY.split(sql)
    if not before or clause.count(")") > clause.count("("):
        return []
    places = {name.lower(): place for place, name in enumerate(names)} | {str(n + 1): n for n in range(len(names))}
    keys = [places.get(key[1].lower()) if (key := _PLAIN_KEY.fullmatch(term)) else None for term in clause.split(",")]
    return range(len(names)) if None in keys else keys


def _settle_ties(rows: list[Row], keys: list[int]) -> list[Row]:
    return [row for _, tied in groupby(rows, lambda row: [row[key] for key in keys]) for row in sorted(tied, key=str)]


def _same_value(got: object, wanted: object) -> bool:
    if isinstance(wanted, float) or _is_rounded(wanted):
        return got is not None and math.isclose(got, wanted, rel_tol=_FLOAT_TOLERANCE)
    return got == wanted and not isinstance(got, float)


def _is_rounded(value: object) -> bool:
    return isinstance(value, Decimal) and -value.normalize().as_tuple().exponent > _LONGEST_EXACT_SCALE
