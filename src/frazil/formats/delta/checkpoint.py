"""Reads checkpoints: classic, multi-part, and v2 with their sidecars."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from frazil.errors import Error, State, corrupt
from frazil.formats.delta.actions import Action, Sidecar, read_actions
from frazil.formats.delta.batch import COLUMNS, Batch
from frazil.formats.delta.listing import log_folder
from frazil.formats.delta.paths import resolve
from frazil.storage import locations
from frazil.storage.backend import Entry
from frazil.storage.store import Storage

_TABLE_ACTIONS = ("metaData", "protocol", "sidecar", "checkpointMetadata")
_ADD_FIELDS = [f"add.{name}" for name in (*COLUMNS.names, "stats_parsed")]


class _NamedFile(msgspec.Struct, rename="camel"):
    path: str
    size_in_bytes: int | None = None


class Pointer(msgspec.Struct, rename="camel"):
    """The content of `_last_checkpoint`."""

    version: int
    v2_checkpoint: _NamedFile | None = None


class Checkpoint(NamedTuple):
    actions: list[Action]  # all but the adds
    batches: list[Batch]


def read_pointer(storage: Storage, table: str) -> Pointer | None:
    """Only a hint, and overwritten in place, so it may be missing or half written."""
    try:
        return msgspec.json.decode(storage.read(f"{log_folder(table)}/_last_checkpoint"), type=Pointer)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    except Error as error:
        if error.sqlstate != State.UNDEFINED_FILE:
            raise
        return None


def read_checkpoint(storage: Storage, table: str, parts: Sequence[Entry], pointer: Pointer | None) -> Checkpoint:
    first = parts[0]
    # JSON that is cut at the end of a line still parses, and would lose whole sidecars.
    if pointer and (named := pointer.v2_checkpoint) and locations.name(named.path) == locations.name(first.location):
        _check_size(first.location, first.size, named.size_in_bytes)

    def read_part(part: Entry) -> Checkpoint:
        if part.location.endswith(".json"):
            return _read_json(storage, table, part.location)
        return _read_parquet(table, part.location, storage.read(part.location))

    def read_sidecar(sidecar: Sidecar) -> Checkpoint:
        location = resolve(f"{log_folder(table)}/_sidecars", sidecar.path)
        data = storage.read(location)
        _check_size(location, len(data), sidecar.size_in_bytes)
        return _read_parquet(table, location, data)

    pieces = storage.each(read_part, parts, table)
    actions = [action for piece in pieces for action in piece.actions]
    pieces += storage.each(read_sidecar, [action.sidecar for action in actions if action.sidecar], table)
    checkpoint = Checkpoint(actions, [batch for piece in pieces for batch in piece.batches if len(batch)])
    _check_whole(first.location, checkpoint)
    return checkpoint


def _check_size(location: str, size: int, recorded: int | None) -> None:
    if recorded is not None and size != recorded:
        raise corrupt(location, f"it has {size} bytes, but the log says {recorded}")


def _check_whole(location: str, checkpoint: Checkpoint) -> None:
    actions = checkpoint.actions
    if not any(action.protocol for action in actions) or not any(action.meta_data for action in actions):
        raise corrupt(location, "the checkpoint lacks the table's protocol or metadata")
    is_v2 = location.endswith(".json") or any(action.sidecar for action in actions)
    versions = [action.checkpoint_metadata.version for action in actions if action.checkpoint_metadata]
    if is_v2 and versions != [int(locations.name(location).partition(".")[0])]:
        raise corrupt(location, "its checkpointMetadata is missing or names another version")
    paths = pa.chunked_array([batch.adds["path"] for batch in checkpoint.batches], pa.string())
    if pc.count_distinct(paths).as_py() != len(paths):
        raise corrupt(location, "the checkpoint lists a data file twice")


def _read_json(storage: Storage, table: str, location: str) -> Checkpoint:
    actions = read_actions(storage, location)
    adds = {resolve(table, action.add.path): action.add for action in actions if action.add}
    return Checkpoint([action for action in actions if not action.add], [Batch.from_actions(adds)])


def _read_parquet(table: str, location: str, data: bytes) -> Checkpoint:
    """Remove actions are left unread: in a checkpoint they are only tombstones for VACUUM."""
    try:
        file = pq.ParquetFile(pa.BufferReader(data), coerce_int96_timestamp_unit="us", page_checksum_verification=True)
        if not {"add", "remove", "sidecar", "checkpointMetadata"} & set(file.schema_arrow.names):
            raise ValueError("it has no column of file actions")
        rows = file.read([*_ADD_FIELDS, *_TABLE_ACTIONS], use_threads=False)
        if rows.num_rows != file.metadata.num_rows:
            raise ValueError("it has fewer rows than its footer says")
        actions = [
            msgspec.convert({name: action}, Action)
            for name in _TABLE_ACTIONS
            if name in rows.column_names
            for action in rows[name].drop_null().to_pylist(maps_as_pydicts="strict")
        ]
        chunks = rows["add"].drop_null().chunks if "add" in rows.column_names else []
        for chunk in chunks:
            chunk.validate(full=True)
        return Checkpoint(actions, [Batch.from_checkpoint(table, chunk) for chunk in chunks])
    except (pa.ArrowException, OSError, ValueError, KeyError, msgspec.ValidationError) as error:
        raise corrupt(location, str(error).strip()) from None
