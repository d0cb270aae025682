"""One kind of metric for all the entries of a manifest, left in its Avro bytes until a column is asked for."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from frazil.formats.snapshot import Longs

Bytes = NDArray[np.uint8]


class MetricMaps:
    """`maps` are as the decoder gives them, one for each entry."""

    def __init__(self, data: Bytes, maps: Sequence[list[int]], holds_counts: bool) -> None:
        self._data = data
        sizes = np.fromiter(map(len, maps), np.int64, len(maps))
        starts = np.fromiter(chain.from_iterable(maps), np.int64, int(sizes.sum()))
        self._ends = np.cumsum(sizes)  # of each entry's pairs
        if holds_counts:
            self._ends = np.concatenate([[0], np.cumsum(starts[1::2])])[self._ends // 2]
            starts = _starts_of_pairs(data, starts[::2], starts[1::2])
        keys, values = _read_longs(data, starts)
        self._keys, self._values = keys.astype(np.int32), values.astype(np.min_scalar_type(len(data)))

    @property
    def size_in_memory(self) -> int:
        return self._keys.nbytes + self._values.nbytes + self._ends.nbytes

    def counts(self, field_id: int) -> Longs:
        """-1 where an entry has none."""
        return self._leading_longs(field_id)[0]

    def bounds(self, field_id: int) -> pa.Array:
        """NULL where an entry has none."""
        sizes, starts = self._leading_longs(field_id)
        absent, sizes = sizes < 0, np.maximum(sizes, 0)
        offsets = np.concatenate([[0], np.cumsum(sizes)])
        values = self._data[np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])]
        buffers = np.packbits(~absent, bitorder="little"), offsets.astype(np.int32), values
        return pa.Array.from_buffers(pa.binary(), len(sizes), [pa.py_buffer(buffer) for buffer in buffers])

    def _leading_longs(self, field_id: int) -> tuple[Longs, Longs]:
        pairs = np.flatnonzero(self._keys == field_id)
        entries = np.searchsorted(self._ends, pairs, "right")
        values, after = np.full(len(self._ends), -1), np.zeros(len(self._ends), np.int64)
        values[entries], after[entries] = _read_longs(self._data, self._values[pairs].astype(np.int64))
        return values, after


def _starts_of_pairs(data: Bytes, runs: Longs, counts: Longs) -> Longs:
    """An integer ends with the first byte below 128, and a run follows one: its own count."""
    if not len(runs):
        return runs
    last_bytes = np.flatnonzero(data < 128)
    within_run = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    starts: Longs = last_bytes[np.repeat(np.searchsorted(last_bytes, runs), counts) + 2 * within_run - 1] + 1
    return starts


def _read_longs(data: Bytes, starts: Longs) -> tuple[Longs, Longs]:
    """The integers at `starts`, and the positions after them."""
    zigzag, after = np.zeros(len(starts), np.uint64), starts.copy()
    unfinished = np.arange(len(starts))
    for shift in range(0, 64, 7):
        byte = data[after[unfinished]]
        zigzag[unfinished] |= (byte & 127).astype(np.uint64) << np.uint64(shift)
        after[unfinished] += 1
        if not len(unfinished := unfinished[byte > 127]):
            break
    return (zigzag >> np.uint64(1)).astype(np.int64) ^ -(zigzag & np.uint64(1)).astype(np.int64), after
