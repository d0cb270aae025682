"""ORC data and delete files (the Iceberg specification's Appendix A)."""

from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from frazil.errors import unsupported
from frazil.formats.foreign.fields import with_id, without_uuids
from frazil.formats.parquet.repairs import Repair, repaired

MAGIC = b"ORC"
_BATCH_ROWS = 8192


class BeyondNanoseconds(Exception):
    """Arrow reads every ORC timestamp in nanoseconds, which reach only from the year 1677 to 2262."""


def read_orc_rows(
    file: BinaryIO, location: str, wide_times: BinaryIO | None = None
) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """With `wide_times`, a second stream of the file, timestamps come from a slower reader, in microseconds."""
    from pyarrow import orc  # slow to load

    try:
        source = orc.ORCFile(file)
    except (pa.ArrowException, OSError) as error:
        if "Unknown compression codec" in str(error):
            raise unsupported(f'the ORC codec of "{location}"', "Use zlib, snappy, lzo, lz4 or zstd.") from None
        raise
    schema = pa.schema(_field(field.name, field, wide_times is not None) for field in source.schema)
    batches = _batches(source, schema) if wide_times is None else _wide_batches(source, schema, wide_times)
    # Iceberg writes no char(n). Java's reader strips the padding, and Arrow's keeps it.
    is_foreign = not any(field.metadata for field in schema)
    trims = _trims(file) if is_foreign else []
    return schema, (repaired(batch, trims) for batch in batches) if trims else batches


def _trims(file: BinaryIO) -> list[Repair]:
    import pyorc

    def leaves(type_: Any) -> Iterator[Any]:
        match type_:
            case pyorc.Struct():
                yield from (leaf for part in type_.fields.values() for leaf in leaves(part))
            case pyorc.Map():
                yield from (*leaves(type_.key), *leaves(type_.value))
            case pyorc.Array():
                yield from leaves(type_.type)
            case _:
                yield type_

    trim = partial(pc.utf8_rtrim, characters=" ")
    found = enumerate(leaves(pyorc.Reader(file).schema))
    return [Repair(leaf, "trimmed", trim) for leaf, type_ in found if isinstance(type_, pyorc.Char)]


def _field(name: str, stored: pa.Field, wide_times: bool) -> pa.Field:
    type_, notes = stored.type, {key.decode(): value.decode() for key, value in (stored.metadata or {}).items()}
    if pa.types.is_struct(type_):
        type_ = pa.struct([_field(part.name, part, wide_times) for part in type_])
    elif pa.types.is_map(type_):
        key = _field("key", type_.key_field, wide_times).with_nullable(False)
        type_ = pa.map_(key, _field("value", type_.item_field, wide_times))
    elif pa.types.is_list(type_):
        type_ = pa.list_(_field("element", type_.value_field, wide_times))
    elif pa.types.is_timestamp(type_):
        # A file that Iceberg did not write may be read as either kind.
        unit = notes.get("iceberg.timestamp-unit", "MICROS" if wide_times or "iceberg.id" in notes else "NANOS")
        type_ = pa.timestamp("ns" if unit == "NANOS" else "us", type_.tz)
    elif notes.get("iceberg.long-type") == "TIME":
        type_ = pa.time64("us")
    elif notes.get("iceberg.binary-type") == "UUID":
        type_ = pa.uuid()
    return with_id(name, type_, notes.get("iceberg.id"))


def _cast(values: pa.Array, type_: pa.DataType) -> pa.Array:
    return values.cast(options=pc.CastOptions(without_uuids(type_), allow_time_truncate=True)).cast(type_)


def _batches(source: Any, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    try:
        for batch in source.iter_batches(_BATCH_ROWS):
            yield pa.record_batch(list(map(_cast, batch.columns, schema.types)), schema=schema)
    except pa.ArrowInvalid as error:
        if "out of range for nanosecond" in str(error):
            raise BeyondNanoseconds from None
        raise


def _wide_batches(source: Any, schema: pa.Schema, file: BinaryIO) -> Iterator[pa.RecordBatch]:
    import pyorc

    timed = [index for index, type_ in enumerate(schema.types) if _has_times(type_)]
    converters: Any = dict.fromkeys((pyorc.TypeKind.DATE, pyorc.TypeKind.TIMESTAMP), _Unconverted)
    slow = pyorc.Reader(file, column_indices=timed, converters=converters)
    others = [index for index in range(len(schema)) if index not in timed]
    for batch in source.iter_batches(_BATCH_ROWS, columns=others):
        columns = dict(zip(others, batch.columns, strict=True))
        for index, values in zip(timed, zip(*slow.read(len(batch)), strict=True), strict=True):
            type_ = without_uuids(schema.types[index])
            columns[index] = pa.array([_in_unit(value, type_) for value in values], type_)
        yield pa.record_batch([_cast(columns[i], type_) for i, type_ in enumerate(schema.types)], schema=schema)


def _has_times(type_: pa.DataType) -> bool:
    return pa.types.is_timestamp(type_) or any(_has_times(type_.field(i).type) for i in range(type_.num_fields))


def _in_unit(value: Any, type_: pa.DataType) -> Any:
    """With each timestamp, which pyorc gave in nanoseconds, in the unit of its type."""
    if value is None:
        return None
    if pa.types.is_timestamp(type_):
        return value if type_.unit == "ns" else value // 1000
    if pa.types.is_struct(type_):
        return tuple(_in_unit(part, field.type) for part, field in zip(value, type_, strict=True))
    if pa.types.is_map(type_):
        return [(_in_unit(key, type_.key_type), _in_unit(item, type_.item_type)) for key, item in value.items()]
    return [_in_unit(item, type_.value_type) for item in value] if pa.types.is_list(type_) else value


class _Unconverted:
    """A pyorc converter that keeps dates and timestamps as integers, since Python's can't hold every value."""

    @staticmethod
    def from_orc(days_or_seconds: int, nanoseconds: int | None = None, zone: object = None) -> int:
        return days_or_seconds if nanoseconds is None else days_or_seconds * 10**9 + nanoseconds

    to_orc = None
