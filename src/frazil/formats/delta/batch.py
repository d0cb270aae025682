"""Add actions as Arrow columns."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from frazil.formats.delta.actions import Add, DeletionVector, vector_id
from frazil.formats.delta.paths import resolve_all
from frazil.formats.delta.stats import Stats

_VECTOR = pa.struct(
    {
        "storageType": pa.string(),
        "pathOrInlineDv": pa.string(),
        "sizeInBytes": pa.int64(),
        "cardinality": pa.int64(),
        "offset": pa.int64(),
    }
)
COLUMNS = pa.schema(
    {
        "path": pa.string(),  # resolved
        "size": pa.int64(),
        "modificationTime": pa.int64(),
        "partitionValues": pa.map_(pa.string(), pa.string()),
        "deletionVector": _VECTOR,
        "stats": pa.large_string(),
    }
)
_REQUIRED = ("path", "size", "modificationTime")


class Batch:
    """Never changes, so the versions of a table share it, and the statistics that were decoded from it."""

    def __init__(self, adds: pa.RecordBatch, parsed_stats: pa.StructArray | None = None) -> None:
        self.adds = adds
        self.stats = Stats(adds["stats"], parsed_stats)
        self.can_merge = parsed_stats is None  # parsed statistics have the shape of the schema of their day
        self.nbytes: int = adds.nbytes + (0 if parsed_stats is None else parsed_stats.nbytes)

    def __len__(self) -> int:
        return len(self.adds)

    @staticmethod
    def from_actions(by_location: Mapping[str, Add]) -> "Batch":
        adds = by_location.values()
        columns = [
            list(by_location),
            [add.size for add in adds],
            [add.modification_time for add in adds],
            [add.partition_values for add in adds],
            [_vector_row(add.deletion_vector) for add in adds],
            [add.stats for add in adds],
        ]
        return Batch(pa.record_batch(columns, schema=COLUMNS))

    @staticmethod
    def from_checkpoint(table: str, adds: pa.StructArray) -> "Batch":
        found = dict(zip(adds.type.names, adds.flatten(), strict=True))
        for name in _REQUIRED:
            if name not in found or found[name].null_count:
                raise ValueError(f"an add action has no {name}")
        columns = {field.name: found.get(field.name, pa.nulls(len(adds))).cast(field.type) for field in COLUMNS}
        described = columns["deletionVector"].drop_null()
        if any(described.field(name).null_count for name in _VECTOR.names if name != "offset"):
            raise ValueError("an add action has an incomplete deletion vector")
        columns["path"] = resolve_all(table, columns["path"])
        parsed_stats = found.get("stats_parsed") if columns["stats"].null_count else None
        return Batch(pa.record_batch(columns, schema=COLUMNS), parsed_stats)

    def vector_ids(self, indices: pa.Array) -> list[str]:
        return [vector_id(vector) for vector in vectors(self.adds["deletionVector"].take(indices))]


def vectors(column: pa.StructArray) -> Sequence[DeletionVector | None]:
    rows = zip(*(field.to_pylist() for field in column.flatten()), strict=True)
    valid = pc.is_valid(column).to_pylist()
    return [DeletionVector(*row) if present else None for present, row in zip(valid, rows, strict=True)]


def _vector_row(vector: DeletionVector | None) -> tuple[object, ...] | None:
    if vector is None:
        return None
    return vector.storage_type, vector.path_or_inline_dv, vector.size_in_bytes, vector.cardinality, vector.offset
