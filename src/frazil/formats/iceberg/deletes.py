"""Which delete files apply to which data files (the specification's "Scan Planning"), and reading them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from pyroaring import BitMap64

from frazil.errors import corrupt
from frazil.formats.iceberg.manifest import Manifest
from frazil.formats.iceberg.metadata import Metadata
from frazil.formats.iceberg.puffin import read_deletion_vector
from frazil.formats.parquet.footer import read_columns
from frazil.formats.positions import as_bitmap
from frazil.formats.snapshot import Deletes, EqualityDelete
from frazil.storage import locations
from frazil.storage.store import Storage

_EQUALITY = 2
_FILE_PATH_FIELD_ID = 2147483546
_BYTES_PER_BITMAP = 256


@dataclass(frozen=True, slots=True)
class _DeleteFile:
    manifest: Manifest
    index: int
    path: str
    sequence_number: int
    entry: dict[str, Any]

    @property
    def is_vector(self) -> bool:
        return bool(self.entry["file_format"].upper() == "PUFFIN")


class DeleteIndex:
    def __init__(self, storage: Storage, metadata: Metadata, manifests: Sequence[Manifest]) -> None:
        self._storage, self._metadata = storage, metadata
        self._by_path: dict[str, list[_DeleteFile]] = defaultdict(list)
        self._by_partition: dict[str, list[_DeleteFile]] = defaultdict(list)
        self._global: list[_DeleteFile] = []
        self._equalities: dict[str, EqualityDelete] = {}
        for manifest in manifests:
            columns = manifest.paths.to_pylist(), manifest.sequence_numbers.tolist(), manifest.delete_entries
            lower, upper = (bounds.to_pylist() for bounds in manifest.encoded_bounds(_FILE_PATH_FIELD_ID))
            for index, values in enumerate(zip(*columns, strict=True)):
                file = _DeleteFile(manifest, index, *values)
                self._add(file, file.entry.get("referenced_data_file") or _only_path(lower[index], upper[index]))

    def _add(self, file: _DeleteFile, target: str | None) -> None:
        is_equality = file.entry["content"] == _EQUALITY
        if is_equality and all(part.transform.name == "void" for part in file.manifest.spec):
            self._global.append(file)
        elif not is_equality and target:
            self._by_path[locations.canonical(target)].append(file)
        else:
            self._by_partition[file.manifest.partition_keys[file.index]].append(file)

    def deletes_for(self, manifest: Manifest, indices: Sequence[int]) -> dict[str, Deletes]:
        found = {}
        for index in indices:
            recorded = manifest.recorded_paths[index].as_py()
            written = manifest.sequence_numbers[index]
            in_partition = self._by_partition.get(manifest.partition_keys[index], ()) if self._by_partition else ()
            positions, equalities = [], []
            for file in (*self._by_path.get(recorded, ()), *in_partition, *self._global):
                if file.entry["content"] != _EQUALITY and written <= file.sequence_number:
                    positions.append(file)
                elif written < file.sequence_number:
                    equalities.append(self._equality(file))
            if positions or equalities:
                # A deletion vector has absorbed every position delete file before it.
                positions = [file for file in positions if file.is_vector] or positions
                read = partial(self._positions, recorded, positions) if positions else None
                found[manifest.paths[index].as_py()] = Deletes(read, tuple(equalities))
        return found

    def _equality(self, file: _DeleteFile) -> EqualityDelete:
        if file.path not in self._equalities:
            file.manifest.require_readable([file.index])
            ids = file.entry.get("equality_ids") or ()
            key = tuple(map(self._metadata.path_ever, ids))
            if not key or not all(key):
                raise corrupt(
                    file.manifest.location, f'the key of "{file.path}" is not made of columns or their fields'
                )
            size, rows = file.entry["file_size_in_bytes"], file.entry["record_count"]
            self._equalities[file.path] = EqualityDelete(file.path, size, rows, key)
        return self._equalities[file.path]

    def _positions(self, recorded: str, files: Sequence[_DeleteFile]) -> BitMap64:
        deleted = BitMap64()
        for file in files:
            file.manifest.require_readable([file.index])
            key = ("iceberg deletes", file.path, file.entry["file_size_in_bytes"], file.entry.get("content_offset"))
            by_path = self._storage.memo.get(key, partial(self._read, file))
            deleted |= by_path.get(recorded, BitMap64())
        return deleted

    def _read(self, file: _DeleteFile) -> tuple[dict[str, BitMap64], int]:
        entry = file.entry
        if file.is_vector:
            place = entry["file_size_in_bytes"], entry["content_offset"], entry["content_size_in_bytes"]
            by_path = {
                locations.canonical(entry["referenced_data_file"]): read_deletion_vector(
                    self._storage, file.path, *place
                )
            }
        else:
            by_path = _read_position_deletes(
                self._storage, file.path, entry["file_size_in_bytes"], entry["record_count"]
            )
        return by_path, _BYTES_PER_BITMAP * len(by_path) + 2 * entry["record_count"]


def _only_path(lower: bytes | None, upper: bytes | None) -> str | None:
    """The one data file that a position delete file is about, if its bounds show that."""
    # A writer that cuts both bounds short, without raising the upper one, makes them equal too.
    return lower.decode() if lower and lower == upper and lower.endswith((b".parquet", b".avro", b".orc")) else None


def _read_position_deletes(storage: Storage, location: str, size: int, rows: int) -> dict[str, BitMap64]:
    by_path: dict[str, BitMap64] = defaultdict(BitMap64)
    for batch in read_columns(storage, location, size, ["file_path", "pos"], rows).to_batches():
        paths, positions = batch.columns
        if paths.null_count or positions.null_count:
            raise corrupt(location, "a position delete is NULL")
        codes = paths.indices.to_numpy()
        order = np.argsort(codes, kind="stable")
        ends = np.searchsorted(codes[order], np.arange(1, len(paths.dictionary)))
        runs = np.split(positions.to_numpy()[order], ends)
        for path, run in zip(paths.dictionary.to_pylist(), runs, strict=False):
            by_path[locations.canonical(path)] |= as_bitmap(run)
    return by_path
