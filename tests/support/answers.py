"""Compares query results strictly: integers, decimals, dates and text exactly, and floats to twelve digits.

Rows must come in the same order, except among rows whose ORDER BY keys are equal, where SQL promises none.
"""

import math
import re
from collections.abc import Sequence
from itertools import groupby

import pyarrow as pa

Row = Sequence[object]
_FLOAT_TOLERANCE = 1e-12
_FINAL_ORDER_BY = re.compile(r"ORDER BY([^()]*?)(?:LIMIT \d+)?;?\s*$")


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
    keys = [expected.column_names.index(name) for name in _sort_columns(sql)]
    pairs = zip(_settle_ties(rows_of(actual), keys), _settle_ties(rows_of(expected), keys), strict=True)
    for number, (got, wanted) in enumerate(pairs, 1):
        if not all(map(_same_value, got, wanted)):
            raise AssertionError(f"row {number}: got {got}, expected {wanted}")


def _sort_columns(sql: str) -> list[str]:
    clause = _FINAL_ORDER_BY.search(sql)
    return [term.split()[0] for term in clause[1].split(",")] if clause else []


def _settle_ties(rows: list[Row], keys: list[int]) -> list[Row]:
    return [row for _, tied in groupby(rows, lambda row: [row[key] for key in keys]) for row in sorted(tied, key=str)]


def _same_value(got: object, wanted: object) -> bool:
    if isinstance(wanted, float):
        return got is not None and math.isclose(got, wanted, rel_tol=_FLOAT_TOLERANCE)
    return got == wanted and not isinstance(got, float)
