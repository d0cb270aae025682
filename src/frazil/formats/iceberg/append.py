"""An append: a manifest of new files, and the snapshot that adds it to whatever the table then holds."""

import secrets
import time
import uuid
from collections.abc import Sequence
from typing import Any

import msgspec

from frazil.formats.iceberg.avro import write_avro
from frazil.formats.iceberg.avro_schemas import avro_name, decimal_size, manifest_list_schema, manifest_schema
from frazil.formats.iceberg.manifest import ADDED
from frazil.formats.iceberg.manifest_list import FieldSummary, ManifestFile, load_manifest_list, numbered
from frazil.formats.iceberg.metadata import Metadata, write_metadata
from frazil.formats.iceberg.metrics import ColumnMetrics
from frazil.formats.iceberg.properties import check_properties
from frazil.formats.iceberg.schema import type_json
from frazil.formats.iceberg.values import partition_array
from frazil.formats.iceberg.writer import WrittenFile
from frazil.sql.types import Kind, Primitive
from frazil.storage import locations
from frazil.storage.store import Storage


class Append(msgspec.Struct, frozen=True):
    """Entries inherit their sequence numbers and row ids, so one manifest serves every attempt to commit."""

    manifest: ManifestFile
    bytes_added: int


def write_manifest(
    storage: Storage, metadata: Metadata, files: Sequence[WrittenFile], earlier: Sequence[Append], written: list[str]
) -> Append:
    """It will be in one snapshot with the `earlier` appends of its transaction."""
    snapshot_id = earlier[0].manifest.added_snapshot_id if earlier else secrets.randbits(62) + 1
    parts = metadata.partition_types()
    entries = []
    for file in files:
        values = zip(parts, file.partition, strict=True)
        partition = {avro_name(part.name): _avro_value(value, type_) for (part, type_), value in values}
        entries.append(
            {"status": ADDED, "snapshot_id": snapshot_id, "data_file": file.entry | {"partition": partition}}
        )
    schema_id = metadata.json["current-schema-id"]
    [spec] = (spec for spec in metadata.json["partition-specs"] if spec["spec-id"] == metadata.spec_id)
    header = {
        "schema": msgspec.json.encode(type_json(metadata.schema) | {"schema-id": schema_id}).decode(),
        "schema-id": str(schema_id),
        "partition-spec": msgspec.json.encode(spec["fields"]).decode(),
        "partition-spec-id": str(metadata.spec_id),
        "format-version": str(metadata.format_version),
        "content": "data",
    }
    path = f"{metadata.root}/metadata/{uuid.uuid4()}-m0.avro"
    written.append(location := metadata.relocation.resolve(path))
    manifest = ManifestFile(
        path,
        write_avro(storage, location, manifest_schema(parts), entries, header),
        metadata.spec_id,
        added_snapshot_id=snapshot_id,
        added_files_count=len(files),
        existing_files_count=0,
        deleted_files_count=0,
        added_rows_count=sum(file.entry["record_count"] for file in files),
        existing_rows_count=0,
        deleted_rows_count=0,
        partitions=[_summary([f.partition[n] for f in files], type_) for n, (_, type_) in enumerate(parts)],
    )
    return Append(manifest, sum(file.entry["file_size_in_bytes"] for file in files))


def _avro_value(stored: Any, type_: Primitive) -> Any:
    if stored is not None and type_.kind is Kind.DECIMAL:
        return stored.to_bytes(decimal_size(type_.precision), signed=True)
    return stored


def _summary(values: list[Any], type_: Primitive) -> FieldSummary:
    metrics = ColumnMetrics(type_)
    metrics.add(partition_array(values, type_))
    return FieldSummary(metrics.nulls > 0, metrics.nans > 0, metrics.lower_bound(False), metrics.upper_bound(False))


def write_appends(storage: Storage, base: Metadata, appends: Sequence[Append], written: list[str]) -> str:
    """Write the metadata of `base` with one more snapshot, and return its location."""
    json, parent = base.json, base.snapshot
    sequence, snapshot_id = json["last-sequence-number"] + 1, appends[0].manifest.added_snapshot_id
    manifests = numbered([append.manifest for append in appends], base)
    manifests += load_manifest_list(storage, base, parent).manifests
    snapshot: dict[str, Any] = {"snapshot-id": snapshot_id, "sequence-number": sequence}
    if parent:
        snapshot["parent-snapshot-id"] = parent["snapshot-id"]
    if base.format_version >= 3:
        first, added = json.get("next-row-id", 0), sum(append.manifest.added_rows_count or 0 for append in appends)
        snapshot |= {"first-row-id": first, "added-rows": added}
        json = json | {"next-row-id": first + added}
    # Time travel reads the snapshot log in order, so it must not run backwards with the clock.
    now = max(time.time_ns() // 10**6, json["last-updated-ms"])
    snapshot |= {
        "manifest-list": _write_manifest_list(storage, base, snapshot, manifests, written),
        "timestamp-ms": now,
        "schema-id": json["current-schema-id"],
        "summary": _snapshot_summary(appends, parent["summary"] if parent else {}),
    }
    name = locations.name(base.location)
    previous = {"metadata-file": f"{base.root}/metadata/{name}", "timestamp-ms": json["last-updated-ms"]}
    json = json | {
        "last-sequence-number": sequence,
        "last-updated-ms": now,
        "current-snapshot-id": snapshot_id,
        "snapshots": [*json["snapshots"], snapshot],
        "refs": json["refs"] | {"main": {"snapshot-id": snapshot_id, "type": "branch"}},
        "snapshot-log": [*json["snapshot-log"], {"snapshot-id": snapshot_id, "timestamp-ms": now}],
        "metadata-log": [*json["metadata-log"], previous][-check_properties(base.properties).previous_versions :],
    }
    return write_metadata(storage, base.relocation.actual, int(name.partition("-")[0]) + 1, json, written).location


def _write_manifest_list(
    storage: Storage, base: Metadata, snapshot: dict[str, Any], manifests: list[ManifestFile], written: list[str]
) -> str:
    path = f"{base.root}/metadata/snap-{snapshot['snapshot-id']}-{uuid.uuid4()}.avro"
    written.append(location := base.relocation.resolve(path))
    header = {name: str(value) for name, value in snapshot.items()} | {"format-version": str(base.format_version)}
    records = msgspec.to_builtins(manifests, builtin_types=[bytes])
    write_avro(storage, location, manifest_list_schema(base.format_version), records, header)
    return path


def _snapshot_summary(appends: Sequence[Append], before: dict[str, str]) -> dict[str, str]:
    added = {
        "data-files": sum(append.manifest.added_files_count or 0 for append in appends),
        "records": sum(append.manifest.added_rows_count or 0 for append in appends),
        "files-size": sum(append.bytes_added for append in appends),
    }
    totals = added | {"delete-files": 0, "position-deletes": 0, "equality-deletes": 0}
    return (
        {"operation": "append"}
        | {f"added-{name}": str(amount) for name, amount in added.items()}
        | {f"total-{name}": str(int(before.get(f"total-{name}", 0)) + amount) for name, amount in totals.items()}
    )
