"""Opens a Delta table by following its log."""

from frazil.formats.delta import log
from frazil.formats.delta.listing import Listing, log_folder, prefix
from frazil.formats.delta.snapshot import DeltaSnapshot
from frazil.storage.store import Storage

_DECODED_BYTES_PER_FILE = 500
# A table too large for the memo would be read anew by each query, which takes more memory than keeping it.
_MAX_WEIGHT = 256 * 1024**2


def is_delta(storage: Storage, location: str) -> bool:
    """True for a damaged table too, whose files must not pass for plain Parquet."""
    folder = log_folder(location)
    if storage.stat(f"{folder}/_last_checkpoint") or storage.stat(f"{folder}/{prefix(0)}.json"):
        return True
    return Listing(folder, storage.list(folder)).latest >= 0


def open_delta(storage: Storage, location: str, version: int | None = None) -> DeltaSnapshot:
    """The given version, or the latest. When the log has not changed, this costs one listing."""
    key = ("delta table", location, version)
    known: DeltaSnapshot | None = storage.memo.peek(key)
    found = None if known is None else log.advance(storage, location, known.version, version)
    if known is not None and found is known.version:
        return known
    found = found or log.load(storage, location, version)
    snapshot = DeltaSnapshot(storage, location, found)
    weight = sum(batch.nbytes + len(batch) * _DECODED_BYTES_PER_FILE for batch, _ in found.state.layers)
    storage.memo.put(key, snapshot, min(4096 + weight, _MAX_WEIGHT))
    return snapshot
