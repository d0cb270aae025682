"""Row positions, between Roaring bitmaps and NumPy arrays, without a Python int for each."""

import array

import numpy as np
from pyroaring import BitMap64


def as_array(bitmap: BitMap64) -> np.ndarray:
    return np.frombuffer(bitmap.to_array(), np.uint64)


def as_bitmap(positions: np.ndarray) -> BitMap64:
    return BitMap64(array.array("Q", positions.astype(np.uint64).tobytes()))
