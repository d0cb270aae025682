"""`files` and `entries`, and their variants."""

from collections.abc import Collection, Iterator

from frazil.formats.iceberg.manifest import DELETED
from frazil.formats.iceberg.manifest_list import DATA, DELETES
from frazil.formats.iceberg.metadata_tables.cells import bound_cell
from frazil.formats.iceberg.metadata_tables.source import Source
from frazil.formats.listed import Row, list_of, map_of, struct_of
from frazil.sql.types import (
    INT,
    LONG,
    STRING,
    Field,
    Kind,
    Primitive,
    StructType,
    Type,
    children,
    kind_of,
)

_BYTES = Primitive(Kind.BINARY)
_COUNTS = ("column_size", "value_count", "null_value_count", "nan_value_count")
_BOUNDS = ("lower_bound", "upper_bound")
# A shape's bounds are corners, and no value of its type.
_BOUND_TYPES: dict[Kind | None, Type] = {Kind.GEOMETRY: _BYTES, Kind.GEOGRAPHY: _BYTES, Kind.UNKNOWN: INT}


def file_columns(source: Source) -> StructType:
    return struct_of(**_data_file(source), **_readable_column(source))


def entry_columns(source: Source) -> StructType:
    return struct_of(
        status=INT,
        snapshot_id=LONG,
        sequence_number=LONG,
        file_sequence_number=LONG,
        data_file=struct_of(**_data_file(source)),
        **_readable_column(source),
    )


def files(source: Source, contents: Collection[int] = (DATA, DELETES)) -> Iterator[Row]:
    for entry in entries(source, contents):
        if entry["status"] != DELETED:
            yield entry["data_file"] | {"readable_metrics": entry["readable_metrics"]}


def entries(source: Source, contents: Collection[int] = (DATA, DELETES)) -> Iterator[Row]:
    leaves = _measured(source)
    for entry in source.entries(contents):
        counts = [(name, entry["data_file"].get(f"{name}s") or {}) for name in _COUNTS]
        bounds = [(name, entry["data_file"].get(f"{name}s") or {}) for name in _BOUNDS]
        readable = {
            column: {name: values.get(field.id) for name, values in counts}
            | {name: bound_cell(values.get(field.id), field.type) for name, values in bounds}
            for column, field in leaves.items()
        }
        yield entry | {"readable_metrics": readable}


def _data_file(source: Source) -> dict[str, Type]:
    return {
        "content": INT,
        "file_path": STRING,
        "file_format": STRING,
        "spec_id": INT,
        **source.partition_column(),
        "record_count": LONG,
        "file_size_in_bytes": LONG,
        **{f"{name}s": map_of(INT, LONG) for name in _COUNTS},
        **{f"{name}s": map_of(INT, _BYTES) for name in _BOUNDS},
        "key_metadata": _BYTES,
        "split_offsets": list_of(LONG),
        "equality_ids": list_of(INT),
        "sort_order_id": INT,
        "first_row_id": LONG,
        "referenced_data_file": STRING,
        "content_offset": LONG,
        "content_size_in_bytes": LONG,
    }


def _readable_column(source: Source) -> dict[str, Type]:
    metrics = {}
    for name, field in sorted(_measured(source).items()):
        bound = _BOUND_TYPES.get(kind_of(field.type), field.type)
        metrics[name] = struct_of(**dict.fromkeys(_COUNTS, LONG), **dict.fromkeys(_BOUNDS, bound))
    return {"readable_metrics": struct_of(**metrics)} if metrics else {}


def _measured(source: Source) -> dict[str, Field]:
    """No struct can hold two names that differ only in case, so the later one is followed by its id."""
    found: dict[str, tuple[str, Field]] = {}
    for name, field in _leaves(source.metadata.schema):
        distinct = f"{name}_{field.id}" if name.lower() in found else name
        found[distinct.lower()] = distinct, field
    return dict(found.values())


def _leaves(type_: Type, prefix: str = "") -> Iterator[tuple[str, Field]]:
    """The primitive fields at any depth, by dotted name."""
    for field in children(type_):
        if kind_of(field.type) not in (None, Kind.VARIANT):
            yield prefix + field.name, field
        yield from _leaves(field.type, f"{prefix}{field.name}.")
