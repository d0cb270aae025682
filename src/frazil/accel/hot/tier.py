"""Swaps data files for the segments that hold them, and notices which files are worth holding."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

from cachetools import LRUCache
from pyroaring import BitMap64

from frazil.accel.hot import segments
from frazil.accel.hot.builder import Builder, Built
from frazil.accel.hot.segments import Segment
from frazil.engine.control import Control
from frazil.engine.conversions import kept_in_segments
from frazil.engine.engine import Engine
from frazil.engine.plan import ParquetSource, SegmentSource
from frazil.engine.sources import end_to_end
from frazil.formats.snapshot import Snapshot
from frazil.storage.store import Storage

_SCANS_BEFORE_BUILD = 3
_WORTH_A_SEGMENT = 64 * 1024**2
_SPARED_BY_BACKGROUND_SECONDS = 600
_MOST_RANGES = 8
_TABLES_TRACKED = 1000


class HotTier:
    def __init__(self, root: Path, budget: int, storage: Storage) -> None:
        self._builder = Builder(root, budget, storage)
        self._scans: LRUCache[str, Counter[str]] = LRUCache(_TABLES_TRACKED)
        self._lock = threading.Lock()

    def cover(
        self, snapshot: Snapshot, sources: Sequence[ParquetSource], deleted: Mapping[str, BitMap64]
    ) -> tuple[list[SegmentSource], list[ParquetSource]]:
        """The segments to read, and the files that are left."""
        located = self._locate(snapshot)
        if not located:
            return [], list(sources)
        wanted: dict[Segment, list[int]] = {}
        cold = []
        for source in sources:
            missing = []
            for index, key in enumerate(segments.file_keys(source)):
                segment, place = located.get(key, (None, 0))
                if segment is None or not segment.can_serve(place, deleted):
                    missing.append(index)
                else:
                    wanted.setdefault(segment, []).append(place)
            cold.append(source.take(missing))
        # A file that a table lists twice must be read twice, which a segment can't do.
        if any(len(set(places)) < len(places) for places in wanted.values()):
            return [], list(sources)
        return [_rows_of(segment, sorted(places), deleted) for segment, places in wanted.items()], cold

    def warm(self, snapshot: Snapshot, engine: Engine, control: Control) -> Built:
        return self._builder.build(snapshot, engine, control, only=None, spare_seconds=0)

    def discard(self, path: str) -> None:
        segments.discard(Path(path))

    def note_scan(
        self, snapshot: Snapshot, sizes: Mapping[str, int], hot_bytes: int
    ) -> Callable[[Engine, Control], object] | None:
        """Record that these Parquet files were read. Returns a job for the background if a build is now due."""
        with self._lock:
            counts = self._scans.setdefault(segments.folder_name(snapshot), Counter())
            counts.update(sizes.keys())
            due: Collection[str] = {path for path in sizes if counts[path] >= _SCANS_BEFORE_BUILD}
            # A few new files cost less to read as they are than one more segment costs every scan.
            if not due or sum(sizes[path] for path in due) < min(_WORTH_A_SEGMENT, hot_bytes // 10):
                return None
            for path in due:
                del counts[path]
        return partial(self._builder.build, snapshot, only=due, spare_seconds=_SPARED_BY_BACKGROUND_SECONDS)

    def _locate(self, snapshot: Snapshot) -> dict[segments.FileKey, tuple[Segment, int]]:
        return segments.locate_files(self._builder.root / segments.folder_name(snapshot), self._builder.storage.memo)


def _rows_of(segment: Segment, places: list[int], deleted: Mapping[str, BitMap64]) -> SegmentSource:
    segments.touch(segment.path)
    starts = segment.starts
    ranges: list[tuple[int, int]] = []
    for place in places:
        joins_last = ranges and ranges[-1][1] == starts[place]
        ranges.append((ranges.pop()[0] if joins_last else starts[place], starts[place + 1]))
    paths = segment.source.paths
    masked = end_to_end((starts[p], starts[p + 1], segment.to_mask(p, deleted)) for p in places if paths[p] in deleted)
    if len(ranges) > _MOST_RANGES:
        for (_, gap_start), (gap_end, _) in pairwise(ranges):
            masked.add_range(gap_start, gap_end)
        ranges = [(ranges[0][0], ranges[-1][1])]
    converted = kept_in_segments(segment.source)
    return SegmentSource(str(segment.path), starts[-1], ranges, masked.serialize() if masked else None, converted)
