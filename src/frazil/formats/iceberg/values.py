"""Single values in binary form (the specification's Appendix D), decoded a column at a time."""

import struct
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from frazil.formats.iceberg.variant_bounds import bounds_by_path
from frazil.formats.predicate import Value
from frazil.formats.pruning import Flags, Values, value_dtype
from frazil.sql.types import TICKS_PER_DAY, Kind, Primitive, arrow_type

# The first form is the type's own. Promotion leaves old bounds as they were, so their length tells their type.
_FORMS = {
    Kind.BOOLEAN: ("<?",),
    Kind.INT: ("<i", "<q"),
    Kind.LONG: ("<q", "<i"),
    Kind.FLOAT: ("<f", "<d"),
    Kind.DOUBLE: ("<d", "<f"),
    Kind.DATE: ("<i",),
    Kind.TIME: ("<q",),
    Kind.TIMESTAMP: ("<q", "<i"),
    Kind.TIMESTAMPTZ: ("<q",),
    Kind.TIMESTAMP_NS: ("<q", "<i"),
    Kind.TIMESTAMPTZ_NS: ("<q",),
}
_NO_CORNER = struct.pack("<2d", np.nan, np.nan)


def decode_bounds(encoded: pa.Array, type_: Primitive) -> tuple[Values, Flags]:
    """Stored values, and where they are known."""
    present = encoded.is_valid().to_numpy(zero_copy_only=False)
    if type_.kind in _FORMS:
        return _decode_numbers(encoded, present, type_)
    items = encoded.fill_null(b"").to_numpy(zero_copy_only=False)
    if type_.kind in (Kind.GEOMETRY, Kind.GEOGRAPHY):
        # X and Y, and perhaps Z and M.
        corners = b"".join(item[:16] if len(item) in (16, 24, 32) else _NO_CORNER for item in items)
        return np.frombuffer(corners, "<f8").reshape(-1, 2), present
    if type_.kind is Kind.VARIANT:
        return np.array([bounds_by_path(item) for item in items], object), present
    if type_.kind is Kind.DECIMAL:
        limit = 10**type_.precision
        numbers = np.array([int.from_bytes(item, signed=True) for item in items], object)
        known = present & (abs(numbers) < limit) & (items != b"")
        return np.where(known, numbers, 0).astype(value_dtype(type_)), known
    # Java has ordered UUIDs as signed numbers, so their bounds can't be trusted as bytes.
    return items, present & (type_.kind in (Kind.STRING, Kind.BINARY, Kind.FIXED))


def _decode_numbers(encoded: pa.Array, present: Flags, type_: Primitive) -> tuple[Values, Flags]:
    _, offset_buffer, data_buffer = encoded.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)[encoded.offset :][: len(encoded) + 1]
    data = np.frombuffer(data_buffer or b"", np.uint8)
    values: Values = np.zeros(len(encoded), value_dtype(type_))
    known = np.zeros(len(encoded), bool)
    for form in _FORMS[type_.kind]:
        width = struct.calcsize(form)
        fits = present & (np.diff(offsets) == width)
        values[fits] = data[offsets[:-1][fits, None] + np.arange(width)].view(form).ravel()
        if form == "<i" and type_.kind in TICKS_PER_DAY:
            fits &= abs(values) < 2**63 // TICKS_PER_DAY[type_.kind]
            values[fits] *= TICKS_PER_DAY[type_.kind]
        known |= fits
    return values, known & (values == values)  # NaN is never a bound


def encode_value(value: Value, type_: Primitive) -> bytes:
    if isinstance(value, bytes):
        return value
    if type_.kind is Kind.DECIMAL:
        unscaled = int(value)
        return unscaled.to_bytes((unscaled + (unscaled < 0)).bit_length() // 8 + 1, signed=True)
    return struct.pack(_FORMS[type_.kind][0], value)


def partition_array(stored: Sequence[Any], type_: Primitive) -> pa.Array:
    """Partition values as read from Avro, with decimals already unscaled ints, as an array of their type."""
    if type_.kind is Kind.DECIMAL:
        words = [None if value is None else value.to_bytes(16, "little", signed=True) for value in stored]
        return pa.array(words, pa.binary(16)).view(arrow_type(type_))
    if type_.kind is Kind.UUID:
        stored = [uuid.UUID(value).bytes if isinstance(value, str) else value for value in stored]
    return pa.array(stored, arrow_type(type_))
