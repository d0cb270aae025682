"""Segments on disk: `<hot>/<how the table is read>/<which files>.duckdb`, each with a `.json` list of its files."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import msgspec
from pyroaring import BitMap64

from frazil.engine.engine import STORAGE_VERSION
from frazil.engine.plan import ParquetSource
from frazil.engine.scan_sql import MASK_COLUMNS
from frazil.formats.snapshot import Snapshot
from frazil.storage.memo import Memo

SUFFIX = ".duckdb"
_BYTES_PER_FILE = 400

FileKey = tuple[Any, ...]  # path, size, stamp, partition values, and how its columns are matched


@dataclass(frozen=True, eq=False, slots=True)
class Segment:
    path: Path
    source: ParquetSource
    starts: Sequence[int]  # the number of each file's first row, then the number of rows
    omitted: Sequence[BitMap64]  # the positions in each file that were deleted already, and are not stored

    def can_serve(self, place: int, deleted: Mapping[str, BitMap64]) -> bool:
        """False for a snapshot in which an omitted row is alive: an older one, or another branch's."""
        return not self.omitted[place] or self.omitted[place] <= deleted.get(self.source.paths[place], BitMap64())

    def to_mask(self, place: int, deleted: Mapping[str, BitMap64]) -> BitMap64:
        return deleted.get(self.source.paths[place], BitMap64()) - self.omitted[place]


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:32]


def file_keys(source: ParquetSource) -> list[FileKey]:
    constant_ids = sorted(source.constants)
    reading = [digest((source.layout, constant_ids))] * len(source.paths)
    constants = (source.constants[field_id] for field_id in constant_ids)
    return list(zip(source.paths, source.sizes, source.stamps, *constants, reading, strict=True))


def folder_name(snapshot: Snapshot) -> str:
    """Renaming a top-level column keeps the segments. Any other change of schema starts afresh."""
    columns = sorted((field.id, digest((field.type, field.initial_default))) for field in snapshot.schema.fields)
    return digest((STORAGE_VERSION, MASK_COLUMNS, snapshot.identity, columns))


def locate_files(folder: Path, memo: Memo) -> dict[FileKey, tuple[Segment, int]]:
    """Each hot file's segment, and its place in it."""
    try:
        present = set(os.listdir(folder))
    except OSError:
        return {}
    names = sorted(name for name in present if name.endswith(SUFFIX) and f"{Path(name).stem}.json" in present)

    located: dict[FileKey, tuple[Segment, int]] | None = memo.peek(key := ("hot segments", folder, *names))
    if located is None:
        segments, located = [segment for name in names if (segment := _read_index(folder / name))], {}
        for segment in sorted(segments, key=lambda segment: segment.starts[-1]):
            located |= {file: (segment, index) for index, file in enumerate(file_keys(segment.source))}
        if len(segments) == len(names):  # a damaged one may be built again under the same name
            masks = sum(len(mask) for segment in segments for mask in segment.source.masks)
            memo.put(key, located, _BYTES_PER_FILE * (len(located) + 1) + 2 * masks)
    return located


def publish(draft: Path, source: ParquetSource) -> Path:
    path = draft.with_name(digest(source) + SUFFIX)
    draft.replace(path)
    draft.write_bytes(msgspec.json.encode(source))
    draft.replace(path.with_suffix(".json"))
    return path


def discard(path: Path) -> None:
    with suppress(OSError):
        path.with_suffix(".json").unlink(missing_ok=True)
        path.unlink(missing_ok=True)


def touch(path: Path) -> None:
    """Eviction goes by modification time."""
    with suppress(OSError):
        os.utime(path)


def _read_index(path: Path) -> Segment | None:
    with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
        source = msgspec.json.decode(path.with_suffix(".json").read_bytes(), type=ParquetSource)
        if digest(source) == path.stem:
            omitted = list(map(BitMap64.deserialize, source.masks)) or [BitMap64()] * len(source.paths)
            return Segment(path, source, list(accumulate(source.rows, initial=0)), omitted)
    discard(path)
    return None
