"""Iceberg's metadata tables, with the names, columns and types that Spark shows."""

from collections.abc import Callable, Iterable
from functools import partial

from frazil.errors import unsupported
from frazil.formats.iceberg.history import resolve
from frazil.formats.iceberg.manifest_list import DATA, DELETES
from frazil.formats.iceberg.metadata import Metadata
from frazil.formats.iceberg.metadata_tables import files, logs, manifests, partitions
from frazil.formats.iceberg.metadata_tables.source import Source
from frazil.formats.listed import ListedSnapshot, Row
from frazil.formats.snapshot import AsOf, Snapshot
from frazil.sql.types import StructType
from frazil.storage.store import Storage

_Table = tuple[Callable[[Source], StructType], Callable[[Source], Iterable[Row]]]

_OF_THE_TABLE: dict[str, _Table] = {
    "snapshots": (lambda _: logs.SNAPSHOTS, logs.snapshots),
    "history": (lambda _: logs.HISTORY, logs.history),
    "refs": (lambda _: logs.REFS, logs.refs),
    "metadata_log_entries": (lambda _: logs.METADATA_LOG, logs.metadata_log),
}
_OF_SNAPSHOTS: dict[str, _Table] = {
    "files": (files.file_columns, files.files),
    "data_files": (files.file_columns, partial(files.files, contents=[DATA])),
    "delete_files": (files.file_columns, partial(files.files, contents=[DELETES])),
    "entries": (files.entry_columns, files.entries),
    "manifests": (lambda _: manifests.MANIFESTS, manifests.manifests),
}
_OF_A_SNAPSHOT = _OF_SNAPSHOTS | {"partitions": (partitions.columns, partitions.partitions)}
_TABLES = (
    _OF_THE_TABLE
    | _OF_A_SNAPSHOT
    | {f"all_{name}": table for name, table in _OF_SNAPSHOTS.items()}
    | {"all_manifests": (lambda _: manifests.ALL_MANIFESTS, manifests.manifests)}
)
NAMES = frozenset(_TABLES)


def open_metadata_table(storage: Storage, metadata: Metadata, name: str, as_of: AsOf | None) -> Snapshot:
    if as_of and name not in _OF_A_SNAPSHOT:
        raise unsupported(f'time travel on the metadata table "{name}"', "It already covers every snapshot.")
    snapshot = resolve(metadata, as_of)[0] if as_of else metadata.snapshot
    snapshot_id = snapshot["snapshot-id"] if snapshot else None
    chosen = list(metadata.snapshots.values()) if name.startswith("all_") else [snapshot] if snapshot else []
    source, (columns, rows) = Source(storage, metadata, chosen), _TABLES[name]
    identity = f"{metadata.location} {metadata.digest} {snapshot_id} {name}"
    return ListedSnapshot(storage, snapshot_id, identity, columns(source), partial(source.checked, rows))
