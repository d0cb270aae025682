"""Builds segments: one table at a time across all processes, and within the disk budget."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from pyroaring import BitMap64

from frazil.accel.hot import segments
from frazil.accel.hot.segments import Segment
from frazil.engine.control import Control
from frazil.engine.conversions import as_stored, by_conversions, kept_in_segments
from frazil.engine.deletes import deleted_positions
from frazil.engine.engine import Engine
from frazil.engine.plan import ParquetSource, Plan, Scan
from frazil.engine.scan_sql import MASK_COLUMNS, ROW_NUMBER, stored_name
from frazil.engine.sources import deleted_count, parquet_source, split_source, with_masks
from frazil.errors import Error, State
from frazil.formats.predicate import ALWAYS
from frazil.formats.snapshot import Snapshot
from frazil.storage.eviction import evict
from frazil.storage.local import os_errors
from frazil.storage.store import Storage

_SEGMENT_BYTES = 2 * 1024**3  # of Parquet
_MOST_SMALL_SEGMENTS = 4
_SIZE_PER_PARQUET_BYTE = 1.5
_MOST_MASKED_SHARE = 0.01
_DRAFT = "draft"


@dataclass(frozen=True, slots=True)
class Built:
    files: int
    hot_files: int
    segments: int
    size: int


@dataclass(frozen=True, slots=True)
class Builder:
    root: Path
    budget: int
    storage: Storage

    def build(
        self, snapshot: Snapshot, engine: Engine, control: Control, only: Collection[str] | None, spare_seconds: float
    ) -> Built:
        """Make the files hot, all or `only` some, evicting no segment that was used in the last `spare_seconds`."""
        folder = self.root / segments.folder_name(snapshot)
        with os_errors("build the hot tier in", folder), _locked(folder, control):
            groups = snapshot.select(ALWAYS).groups
            live = list(map(parquet_source, groups))
            located = segments.locate_files(folder, self.storage.memo)
            deleted: dict[str, BitMap64] = {}
            for files, source in zip(groups, live, strict=True):
                keys = enumerate(segments.file_keys(source))
                if concerned := [index for index, key in keys if only is None or key[0] in only or key in located]:
                    deleted |= deleted_positions(files, source.take(concerned), self.storage, engine, control)
            spare_since = time.time() - spare_seconds - 0.05  # file times lag the clock by a tick
            usage = self._usage(folder, live)
            unfit = {s for s, places in usage.items() if not all(s.can_serve(place, deleted) for place in places)}
            if unfit and only is not None:
                deleted = {}  # several versions are being read, and only whole files can serve them all
            outworn = unfit | _outworn(usage, deleted)
            fields = snapshot.schema.fields
            for source in live:
                wanted = [
                    index
                    for index, key in enumerate(segments.file_keys(source))
                    if (located[key][0] in outworn if key in located else only is None or key[0] in only)
                ]
                limit = min(_SEGMENT_BYTES, self.budget // 4)
                alike = by_conversions(source.take(wanted), fields, "UTC", self.storage)
                for part in (part for files in alike for part in split_source(files, self.storage, limit)):
                    if self._make_room(int(sum(part.sizes) * _SIZE_PER_PARQUET_BYTE), spare_since):
                        made = _write(folder, snapshot, part, deleted, engine, control)
                        outworn = {segment for segment in outworn if segment.path != made}
                        if not self._make_room(0, spare_since):
                            segments.discard(made)
            for segment in outworn:
                segments.discard(segment.path)
            usage = self._usage(folder, live)
            size = sum(segment.path.stat().st_size for segment in usage)
            return Built(sum(len(source.paths) for source in live), sum(map(len, usage.values())), len(usage), size)

    def _usage(self, folder: Path, live: Sequence[ParquetSource]) -> dict[Segment, list[int]]:
        """The segments that hold live files, and where."""
        located = segments.locate_files(folder, self.storage.memo)
        usage: dict[Segment, list[int]] = {}
        for key in (key for source in live for key in segments.file_keys(source) if key in located):
            segment, index = located[key]
            usage.setdefault(segment, []).append(index)
        for segment in usage:
            segments.touch(segment.path)
        return usage

    def _make_room(self, size: int, spare_since: float) -> bool:
        if size > self.budget:
            return False
        left = evict(self.root.glob(f"*/*{segments.SUFFIX}"), self.budget - size, spare_since)
        for index in self.root.glob("*/*.json"):
            if not index.with_suffix(segments.SUFFIX).exists():
                index.unlink(missing_ok=True)
        return left + size <= self.budget


def _write(
    folder: Path,
    snapshot: Snapshot,
    source: ParquetSource,
    deleted: Mapping[str, BitMap64],
    engine: Engine,
    control: Control,
) -> Path:
    source, expected = with_masks(source, deleted), sum(source.rows) - deleted_count(source, deleted)
    fields = tuple(as_stored(field, kept_in_segments(source)) for field in snapshot.schema.fields)
    names = tuple(map(stored_name, fields))
    extras = ", ".join(f"{value} AS {name}" for name, value in MASK_COLUMNS.items())
    sql = f"SELECT *, {extras} FROM (", Scan(fields, names, (source,), ROW_NUMBER), ")"
    plan = Plan(sql, (*names, ROW_NUMBER, *MASK_COLUMNS))
    try:
        _remove_drafts(folder)
        with engine.running(plan, control) as run:
            rows = run.write_segment(str(folder / _DRAFT))
        if rows != expected:
            raise Error(State.DATA_CORRUPTED, f'read {rows} of {expected} rows from "{source.paths[0]}" on')
        return segments.publish(folder / _DRAFT, source)
    finally:
        _remove_drafts(folder)


def _outworn(usage: dict[Segment, list[int]], deleted: Mapping[str, BitMap64]) -> set[Segment]:
    """Segments that are mostly dropped files or need a heavy mask, and small ones once they slow every scan."""
    sparse = {
        segment
        for segment, places in usage.items()
        if 2 * sum(segment.source.rows[place] for place in places) < segment.starts[-1]
        or sum(len(segment.to_mask(place, deleted)) for place in places) > _MOST_MASKED_SHARE * segment.starts[-1]
    }
    sizes = Counter({segment: sum(segment.source.sizes) for segment in usage})
    small = {segment for segment, size in sizes.items() if size < min(_SEGMENT_BYTES // 8, sizes.total() // 4)}
    return sparse | small if len(small) >= _MOST_SMALL_SEGMENTS else sparse


def _remove_drafts(folder: Path) -> None:
    for path in folder.glob(f"{_DRAFT}*"):
        path.unlink()


@contextmanager
def _locked(folder: Path, control: Control) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "lock")
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.1)
        except Timeout:
            control.check()
    try:
        yield
    finally:
        lock.release()
