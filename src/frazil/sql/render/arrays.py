"""The Arrow steps that every encoder is made of. Results are large_string or large_binary arrays."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

TEXT = pa.large_string()
BYTES = pa.large_binary()

_SLICE_ROWS = 8192
_SLICE_BYTES = 1 << 20


def slices(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Non-empty pieces of `batch`, small enough that encoding one takes little memory or time."""
    step = max(1, min(_SLICE_ROWS, batch.num_rows * _SLICE_BYTES // max(1, batch.nbytes)))
    for start in range(0, batch.num_rows, step):
        yield batch.slice(start, step)


def concat(*parts: pa.Array | str | bytes) -> pa.Array:
    """Row by row, NULL where any part is. Constants go into every row."""
    type_ = next(part.type for part in parts if isinstance(part, pa.Array))
    typed = [part if isinstance(part, pa.Array) else pa.scalar(part, type_) for part in parts]
    return pc.binary_join_element_wise(*typed, pa.scalar("", type_))


def choose(condition: pa.Array | NDArray[np.bool_], if_true: str, if_false: str) -> pa.Array:
    return pc.if_else(condition, pa.scalar(if_true, TEXT), pa.scalar(if_false, TEXT))


def keep_nulls(encoded: pa.Array, source: pa.Array) -> pa.Array:
    return pc.if_else(source.is_valid(), encoded, None) if source.null_count else encoded


def patch(encoded: pa.Array, rare: Any, source: pa.Array, encode: Callable[[Any], str]) -> pa.Array:
    """Redo in Python the `rare` rows, which Arrow prints differently from PostgreSQL."""
    mask = pa.array(rare).fill_null(False)
    if not mask.true_count:
        return encoded
    return pc.replace_with_mask(encoded, mask, pa.array(map(encode, source.filter(mask).to_pylist()), TEXT))


def numbers(array: pa.Array, type_: pa.DataType) -> NDArray[Any]:
    """The values as `type_`, with zero for NULL."""
    values: NDArray[Any] = array.cast(type_).fill_null(0).to_numpy()
    return values


def sizes(array: pa.Array) -> NDArray[np.int64]:
    """The bytes in each value, with zero for NULL."""
    return numbers(pc.binary_length(array), pa.int64())


def contents(array: pa.Array) -> memoryview:
    """The values of an array without NULLs, end to end, not copied."""
    if not len(array):
        return memoryview(b"")
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(array) + 1, array.offset * 8)
    return memoryview(data).cast("B")[bounds[0] : bounds[-1]]


def cut(data: bytes, lengths: NDArray[np.int64], type_: pa.DataType = BYTES) -> pa.Array:
    """The reverse of `contents`."""
    return pa.Array.from_buffers(type_, len(lengths), [None, pa.py_buffer(_offsets(lengths)), pa.py_buffer(data)])


def elements(lists: pa.Array) -> tuple[pa.Array, NDArray[np.int64]]:
    """The elements of all lists (or the entries of all maps), and how many each has."""
    if pa.types.is_map(lists.type):
        lists = lists.cast(pa.list_(pa.struct([lists.type.key_field, lists.type.item_field])))
    return lists.flatten(), numbers(pc.list_value_length(lists), pa.int64())


def join_runs(encoded: pa.Array, counts: NDArray[np.int64], separator: str) -> pa.Array:
    """The reverse of `elements`, once they are encoded."""
    return pc.binary_join(pa.LargeListArray.from_arrays(_offsets(counts), encoded), pa.scalar(separator, encoded.type))


def _offsets(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(lengths)], dtype=np.int64)
