"""Reads INT96 timestamps as Spark does.

Spark adds the Julian epoch to 64-bit microseconds and lets the sum wrap, so times after the year 287,000, like those
before 4713 BC, are stored with a negative day and time of day. DuckDB rejects them, and Arrow takes both as unsigned.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

_EPOCH_DAY = 2_440_588
_FIRST_NEGATIVE_DAY_MS = (2**31 - _EPOCH_DAY) * 86_400_000
_DAY_EXCESS, _TIME_EXCESS = np.uint64(2**32 * 86_400 * 10**6 % 2**64), np.uint64(2**64 // 1000)


def has_int96(footer: pq.FileMetaData) -> bool:
    return any(footer.schema.column(index).physical_type == "INT96" for index in range(footer.num_columns))


def microsecond_batches(read: Callable[[str], Iterator[pa.RecordBatch]], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """`read` gives the file's rows with INT96 in some unit. Milliseconds can't overflow; nanoseconds add the rest."""
    for coarse, fine in zip(read("ms"), read("ns"), strict=True):
        yield pa.record_batch(list(map(_combine, coarse.columns, fine.columns, schema.types)), schema=schema)


def _combine(coarse: pa.Array, fine: pa.Array, type_: pa.DataType) -> pa.Array:
    if coarse.type == type_:
        return coarse
    if pa.types.is_timestamp(type_):
        return pa.array(_microseconds(coarse, fine), type_, mask=coarse.is_null().to_numpy(zero_copy_only=False))
    if pa.types.is_struct(type_):
        parts = [_combine(coarse.field(index), fine.field(index), field.type) for index, field in enumerate(type_)]
        return pa.StructArray.from_arrays(parts, fields=list(type_), mask=coarse.is_null())
    values = _combine(coarse.values, fine.values, type_.field(0).type)
    buffers = coarse.buffers()[: type_.num_buffers]
    return pa.Array.from_buffers(type_, len(coarse), buffers, offset=coarse.offset, children=[values])


def _microseconds(coarse: pa.Array, fine: pa.Array) -> np.ndarray:
    ms, ns = (array.view(pa.int64()).fill_null(0).to_numpy() for array in (coarse, fine))
    rest = ns - ms * 10**6
    negative_day = ms >= _FIRST_NEGATIVE_DAY_MS
    # Spark writes whole microseconds, so only a negative time of day leaves this remainder.
    negative_time = negative_day & (rest % 1000 == 2**64 % 1000)
    unsigned = (ms * 1000 + rest // 1000).view(np.uint64)
    exact: np.ndarray = unsigned - negative_day * _DAY_EXCESS - negative_time * _TIME_EXCESS
    return exact.view(np.int64)
