"""The metadata tables that a Delta table can have."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
import pyarrow.compute as pc

from frazil.errors import unsupported
from frazil.formats.delta.history import History
from frazil.formats.delta.snapshot import DeltaSnapshot
from frazil.formats.listed import INSTANT, ListedSnapshot, Row, map_of, struct_of
from frazil.formats.snapshot import Snapshot
from frazil.sql.types import BOOLEAN, INT, LONG, STRING, Type
from frazil.storage.store import Storage

_TEXTS = map_of(STRING, STRING)
_COMMIT_INFO: dict[str, Type] = {
    "user_id": STRING,
    "user_name": STRING,
    "operation": STRING,
    "operation_parameters": _TEXTS,
    "read_version": LONG,
    "isolation_level": STRING,
    "is_blind_append": BOOLEAN,
    "operation_metrics": _TEXTS,
    "user_metadata": STRING,
    "engine_info": STRING,
}


def open_metadata_table(storage: Storage, snapshot: DeltaSnapshot, name: str) -> Snapshot:
    identity = f"{snapshot.identity} {snapshot.version.witness} {name}"
    if name == "history":
        history = History(storage, snapshot)
        commits = [history.listing.commits[version] for version in history.versions]
        columns = struct_of(version=LONG, timestamp=INSTANT, **_COMMIT_INFO)
        rows = partial(_history, storage, history)
        return ListedSnapshot(storage, snapshot.id, f"{identity} {commits}", columns, rows)
    partition = {f.name: f.type for column in snapshot.partitioning for f in snapshot.schema.fields if f.name == column}
    leading = {"partition": struct_of(**partition)} if partition else {}
    if name in ("files", "data_files"):
        columns = struct_of(
            content=INT,
            file_path=STRING,
            file_format=STRING,
            **leading,
            record_count=LONG,
            file_size_in_bytes=LONG,
            deleted_record_count=LONG,
            modification_time=INSTANT,
        )
        return ListedSnapshot(storage, snapshot.id, identity, columns, partial(_files, snapshot))
    if name == "partitions":
        totals = {"record_count": LONG, "file_count": INT, "total_data_file_size_in_bytes": LONG}
        columns = struct_of(**leading, **totals, deleted_record_count=LONG)
        return ListedSnapshot(storage, snapshot.id, identity, columns, partial(_partitions, snapshot))
    hint = "Delta tables have history, files, data_files and partitions."
    raise unsupported(f'the metadata table "{name}" of a Delta table', hint)


def _history(storage: Storage, history: History) -> Iterator[Row]:
    versions = history.versions[::-1]
    for version, info in zip(
        versions, storage.each(history.commit_info, versions, history.listing.folder), strict=True
    ):
        by_name = {key.lower(): value for key, value in info.items()}
        details = {name: _typed(by_name.get(name.replace("_", "")), type_) for name, type_ in _COMMIT_INFO.items()}
        yield {"version": version, "timestamp": history.milliseconds(version) * 1000} | details


def _typed(value: Any, type_: Type) -> Any:
    """A writer may put any JSON in a commitInfo."""
    if type_ == _TEXTS:
        return {key: _typed(item, STRING) for key, item in value.items()} if isinstance(value, dict) else None
    if type_ == STRING:
        return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()
    return value if type(value) is (bool if type_ == BOOLEAN else int) else None


def _files(snapshot: DeltaSnapshot) -> Iterator[Row]:
    files, names = snapshot.files, {field.id: field.name for field in snapshot.schema.fields}
    deleted = pc.struct_field(snapshot.version.state.column("deletionVector"), "cardinality").fill_null(0)
    columns = files.paths.to_pylist(), files.rows.tolist(), files.sizes.tolist(), files.stamps.tolist()
    for index, (path, rows, size, modified) in enumerate(zip(*columns, strict=True)):
        yield {
            "content": 0,
            "file_path": path,
            "file_format": "PARQUET",
            "partition": {names[id_]: values[index] for id_, values in files.constants.items()},
            "record_count": None if rows < 0 else rows,
            "file_size_in_bytes": size,
            "deleted_record_count": deleted[index].as_py(),
            "modification_time": modified * 1000,
        }


def _partitions(snapshot: DeltaSnapshot) -> Iterator[Row]:
    groups: dict[tuple[str, ...], list[Row]] = {}
    for file in _files(snapshot):
        groups.setdefault(tuple(map(str, file["partition"].values())), []).append(file)
    for files in groups.values():
        counts = [file["record_count"] for file in files]
        yield {
            "partition": files[0]["partition"],
            "record_count": None if None in counts else sum(counts),
            "file_count": len(files),
            "total_data_file_size_in_bytes": sum(file["file_size_in_bytes"] for file in files),
            "deleted_record_count": sum(file["deleted_record_count"] for file in files),
        }
