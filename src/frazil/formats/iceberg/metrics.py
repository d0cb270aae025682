"""A data file's column metrics, gathered from its rows as they are written."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from frazil.formats.iceberg.values import encode_value
from frazil.formats.pruning import comparable
from frazil.sql.types import FLOATS, Kind, Primitive

_BOUND_LENGTH = 16
_SURROGATES = range(0xD800, 0xE000)


@dataclass(slots=True)
class ColumnMetrics:
    type: Primitive
    values: int = 0
    nulls: int = 0
    nans: int = 0
    lowest: Any = None
    highest: Any = None

    def add(self, column: pa.Array | pa.ChunkedArray) -> None:
        self.values += len(column)
        self.nulls += column.null_count
        if self.type.kind in FLOATS:
            self.nans += pc.sum(pc.is_nan(column)).as_py() or 0
        extremes = pc.min_max(column)
        stored, known = comparable(pa.array([extremes["min"], extremes["max"]], column.type), self.type)
        if known.all():
            lowest, highest = stored.tolist()
            self.lowest = lowest if self.lowest is None else min(self.lowest, lowest)
            self.highest = highest if self.highest is None else max(self.highest, highest)

    def lower_bound(self, truncated: bool = True) -> bytes | None:
        value = self.lowest
        if value is None:
            return None
        if truncated and self.type.kind is Kind.STRING:
            value = value.decode()[:_BOUND_LENGTH].encode()
        elif truncated and self.type.kind is Kind.BINARY:
            value = value[:_BOUND_LENGTH]
        # Iceberg orders -0.0 before 0.0; Arrow takes them for equal.
        return encode_value(-0.0 if self.type.kind in FLOATS and value == 0 else value, self.type)

    def upper_bound(self, truncated: bool = True) -> bytes | None:
        value = self.highest
        if value is not None and truncated and self.type.kind is Kind.STRING:
            points = _round_up(list(map(ord, value.decode())), 0x10FFFF)
            value = None if points is None else "".join(map(chr, points)).encode()
        elif value is not None and truncated and self.type.kind is Kind.BINARY:
            points = _round_up(list(value), 0xFF)
            value = None if points is None else bytes(points)
        if value is None:
            return None
        return encode_value(0.0 if self.type.kind in FLOATS and value == 0 else value, self.type)


def _round_up(units: list[int], highest: int) -> list[int] | None:
    """A short sequence that is not below `units`, if there is one."""
    if len(units) <= _BOUND_LENGTH:
        return units
    for end in reversed(range(_BOUND_LENGTH)):
        if units[end] < highest:
            raised = units[end] + 1
            return [*units[:end], _SURROGATES.stop if raised in _SURROGATES else raised]
    return None
