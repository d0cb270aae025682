"""The text of every type that is not nested."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from frazil.sql.render import temporal
from frazil.sql.render.arrays import BYTES, TEXT, choose, concat, contents, cut, keep_nulls, patch, sizes
from frazil.sql.types import NUMERIC, Kind, arrow_type

BYTE_KINDS = frozenset({Kind.BINARY, Kind.FIXED, Kind.GEOMETRY, Kind.GEOGRAPHY})

_NOT_FINITE = {"nan": "NaN", "-nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def scalar_text(array: pa.Array, kind: Kind) -> pa.Array:
    if array.null_count == len(array):
        return pa.nulls(len(array), TEXT)
    return _RENDERERS[kind](array) if kind in _RENDERERS else array.cast(TEXT)


def _floats(plain_digits: int, array: pa.Array) -> pa.Array:
    """Both print the fewest digits that read back exactly, but they switch to an exponent at different sizes."""
    texts, size = array.cast(TEXT), pc.abs(array).cast(pa.float64())
    alike = pc.and_(pc.greater_equal(size, 1e-4), pc.less(size, 10.0 ** min(plain_digits, 10)))
    return patch(texts, pc.invert(pc.or_(alike, pc.equal(size, 0))), texts, partial(_float, plain_digits))


def _float(plain_digits: int, shortest: str) -> str:
    if shortest in _NOT_FINITE:
        return _NOT_FINITE[shortest]
    value = Decimal(shortest).normalize()
    exponent = value.adjusted()
    return f"{value:f}" if -4 <= exponent < plain_digits else f"{value.scaleb(-exponent):f}e{exponent:+03}"


def _decimals(array: pa.Array) -> pa.Array:
    texts = array.cast(TEXT)
    texts = patch(texts, pc.match_substring(texts, "E"), texts, lambda text: f"{Decimal(text):f}")
    # A computed numeric has no scale of its own to fill.
    return pc.ascii_rtrim(pc.ascii_rtrim(texts, "0"), ".") if array.type == arrow_type(NUMERIC) else texts


def _bytes(array: pa.Array) -> pa.Array:
    values = array.cast(BYTES).fill_null(b"")
    return keep_nulls(concat("\\x", cut(contents(values).hex().encode(), sizes(values) * 2, TEXT)), array)


_RENDERERS: dict[Kind, Callable[[pa.Array], pa.Array]] = {
    Kind.BOOLEAN: lambda array: choose(array, "t", "f"),
    Kind.FLOAT: partial(_floats, 6),
    Kind.DOUBLE: partial(_floats, 15),
    Kind.DECIMAL: _decimals,
    Kind.DATE: temporal.dates,
    Kind.TIME: temporal.times,
    Kind.TIMESTAMP: temporal.timestamps,
    Kind.TIMESTAMPTZ: temporal.timestamps,
    Kind.TIMESTAMP_NS: temporal.timestamps,
    Kind.TIMESTAMPTZ_NS: temporal.timestamps,
    Kind.INTERVAL: temporal.intervals,
    **dict.fromkeys(BYTE_KINDS, _bytes),
}
