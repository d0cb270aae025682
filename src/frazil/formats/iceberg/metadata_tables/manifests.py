"""`manifests` and `all_manifests`."""

from collections.abc import Iterator

from frazil.formats.iceberg.manifest_list import DATA, DELETES, ManifestFile
from frazil.formats.iceberg.metadata import Metadata
from frazil.formats.iceberg.metadata_tables.cells import summary_text
from frazil.formats.iceberg.metadata_tables.source import Source
from frazil.formats.listed import Row, list_of, struct_of
from frazil.sql.types import BOOLEAN, INT, LONG, STRING, Kind, Primitive, Type

_BYTES = Primitive(Kind.BINARY)
_COUNTS = {
    f"{status}_{noun}_files_count": (content, f"{status}_files_count")
    for content, noun in ((DATA, "data"), (DELETES, "delete"))
    for status in ("added", "existing", "deleted")
}
_COLUMNS: dict[str, Type] = {
    "content": INT,
    "path": STRING,
    "length": LONG,
    "partition_spec_id": INT,
    "added_snapshot_id": LONG,
    **dict.fromkeys(_COUNTS, INT),
    "partition_summaries": list_of(
        struct_of(contains_null=BOOLEAN, contains_nan=BOOLEAN, lower_bound=STRING, upper_bound=STRING)
    ),
}
MANIFESTS = struct_of(**_COLUMNS)
ALL_MANIFESTS = struct_of(**_COLUMNS, reference_snapshot_id=LONG, key_metadata=_BYTES)


def manifests(source: Source) -> Iterator[Row]:
    for snapshot in source.snapshots:
        for listed in source.manifests(snapshot):
            yield {
                "content": listed.content,
                "path": listed.manifest_path,
                "length": listed.manifest_length,
                "partition_spec_id": listed.partition_spec_id,
                "added_snapshot_id": listed.added_snapshot_id,
                **{
                    name: getattr(listed, count) if listed.content == of else 0 for name, (of, count) in _COUNTS.items()
                },
                "partition_summaries": None if listed.partitions is None else list(_summaries(source.metadata, listed)),
                "reference_snapshot_id": snapshot["snapshot-id"],
            }


def _summaries(metadata: Metadata, listed: ManifestFile) -> Iterator[Row]:
    for part, summary in zip(metadata.specs[listed.partition_spec_id], listed.partitions or (), strict=False):
        path = metadata.path_ever(part.source_id)
        source = path[-1].type if path and isinstance(path[-1].type, Primitive) else _BYTES
        yield {
            "contains_null": summary.contains_null,
            "contains_nan": summary.contains_nan,
            "lower_bound": summary_text(summary.lower_bound, part.transform, source),
            "upper_bound": summary_text(summary.upper_bound, part.transform, source),
        }
