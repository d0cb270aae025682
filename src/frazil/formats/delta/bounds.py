"""Turns logged statistics into bounds that hold whichever engine wrote them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from frazil.formats.delta.stats import ColumnStats
from frazil.formats.pruning import Bounds, Flags, Values, comparable, value_dtype
from frazil.sql.types import FLOATS, INTEGERS, Kind, Primitive

_Ends = tuple[Values, Flags, Values, Flags]  # lower, has_lower, upper, has_upper

_DOUBLE = Primitive(Kind.DOUBLE)
_MICROS_PER_MINUTE = 60_000_000
_YEAR_1900, _YEAR_1973 = (int(np.datetime64(year, "us").astype(np.int64)) for year in ("1900", "1973"))
_FIRST_GREGORIAN_DAY = int(np.datetime64("1582-10-15", "D").astype(np.int64))
# What Spark puts after a maximum that it cut, and the "?" that half a surrogate pair turns into.
_CUT_MARKS = "\x7f\ufffd\U0010ffff?"


def safe_bounds(stats: ColumnStats, rows: pa.Array, type_: Primitive) -> Bounds:
    lower, has_lower, upper, has_upper = _ends(stats, type_)
    sane = ~(has_lower & has_upper & (lower > upper))
    # Only these two null counts keep their meaning under a deletion vector (tightBounds = false).
    no_nulls, only_nulls = _flags(pc.equal(stats.nulls, 0)), _flags(pc.equal(stats.nulls, rows))
    # The log counts no NaNs, and some writers leave them out of the maximum.
    no_nans = np.full(len(rows), type_.kind not in FLOATS)
    return Bounds(lower, has_lower & sane, upper, has_upper & sane, no_nulls, only_nulls, no_nans)


def _flags(condition: pa.Array) -> Flags:
    flags: Flags = condition.fill_null(False).to_numpy(zero_copy_only=False)
    return flags


def _ends(stats: ColumnStats, type_: Primitive) -> _Ends:
    if type_.kind in FLOATS:
        return _floats(stats)
    if type_.kind is Kind.DECIMAL:
        return _decimals(stats, type_)
    if type_.kind is Kind.STRING:
        return _strings(stats, type_)
    (lower, has_lower), (upper, has_upper) = comparable(stats.low, type_), comparable(stats.high, type_)
    if type_.kind in INTEGERS or type_.kind is Kind.BOOLEAN:
        return lower, has_lower, upper, has_upper
    # Spark may store early dates and times in the Julian calendar, days away from what it logs.
    if type_.kind is Kind.DATE:
        return lower, has_lower & (lower >= _FIRST_GREGORIAN_DAY), upper, has_upper & (upper >= _FIRST_GREGORIAN_DAY)
    if type_.kind in (Kind.TIMESTAMP, Kind.TIMESTAMPTZ):
        # Times are cut to milliseconds. Until 1972 zone offsets could have seconds, which the log drops.
        lower = lower - np.where(lower < _YEAR_1973, _MICROS_PER_MINUTE, 0)
        upper = upper + np.where(upper < _YEAR_1973, _MICROS_PER_MINUTE, 0) + 999
        return lower, has_lower & (lower >= _YEAR_1900), upper, has_upper & (upper >= _YEAR_1900)
    # The protocol gives no encoding for the bounds of other types.
    return lower, np.zeros_like(has_lower), upper, np.zeros_like(has_upper)


def _finite(values: pa.Array) -> tuple[Values, Flags]:
    floats, known = comparable(values, _DOUBLE)
    known = known & np.isfinite(floats)
    return np.where(known, floats, 0.0), known


def _floats(stats: ColumnStats) -> _Ends:
    """A real may be logged by its shortest digits (3.4 for 3.4000001), and a double may once have been a real."""
    (lower, has_lower), (upper, has_upper) = _finite(stats.low), _finite(stats.high)
    known = has_lower & has_upper  # a NaN that got into one end may have spoiled the other
    real = np.finfo(np.float32)
    relative, least = float(real.eps), float(real.smallest_subnormal)
    with np.errstate(over="ignore"):
        return lower - np.abs(lower) * relative - least, known, upper + np.abs(upper) * relative + least, known


def _decimals(stats: ColumnStats, type_: Primitive) -> _Ends:
    """Trust 14 digits, since the value went through a double. Shorter values come out exact."""

    def unscaled(values: pa.Array, outward: int) -> tuple[Values, Flags]:
        floats, known = _finite(values)
        # A writer that logs whole decimals as 64-bit integers saturates at 2^63.
        known = known & (np.abs(floats) != 2.0**63) & (np.abs(floats) <= 10.0 ** (type_.precision - type_.scale))
        scaled = np.where(known, floats, 0.0) * 10.0**type_.scale
        whole = outward * np.floor(outward * scaled + np.abs(scaled) * 1e-14)
        is_wide = value_dtype(type_) is object
        return np.frompyfunc(int, 1, 1)(whole) if is_wide else whole.astype(np.int64), known

    return *unscaled(stats.low, -1), *unscaled(stats.high, 1)


def _strings(stats: ColumnStats, type_: Primitive) -> _Ends:
    """Any maximum may be a mere prefix, as writers choose where to cut. No UTF-8 byte is as high as 0xFF."""
    stem = pc.utf8_rtrim(stats.high, _CUT_MARKS).cast(pa.binary())
    return *comparable(stats.low, type_), *comparable(pc.binary_join_element_wise(stem, b"\xff", b""), type_)
