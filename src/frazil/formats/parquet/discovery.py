"""Decides which of the files at a location hold a plain Parquet table's rows."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import closing

from frazil.errors import Error, State
from frazil.storage import locations
from frazil.storage.backend import Entry
from frazil.storage.store import Storage

_SUFFIXES = (".parquet", ".parq", ".pq")
_MAGICS = (b"PAR1", b"PARE")
# `_name=value` is a partition folder, not a writer's scratch space.
_HIDDEN = re.compile(r"/\.|/_(?![^/]*=[^/]*/)")
_TABLE_LOG = re.compile(r"/(_delta_log/|\.hoodie/|metadata/[^/]*\.metadata\.json(\.gz)?$)")


def digest(*facts: object) -> int:
    """A number that fits a bigint and changes when any of `facts` does."""
    return int.from_bytes(hashlib.blake2b(repr(facts).encode(), digest_size=8).digest()) >> 1


def stamp(entry: Entry) -> int:
    """An object store's clock may tick only once a second, so the ETag counts too."""
    return entry.modified_ns if entry.etag is None else digest(entry.modified_ns, entry.etag)


def data_files(storage: Storage, folder: str, entries: Sequence[Entry]) -> list[Entry]:
    visible = []
    for entry in entries:
        relative = entry.location[len(folder) :]
        if log := _TABLE_LOG.search(relative):
            owner = relative[: log.start()]
            if not _HIDDEN.search(owner + "/"):
                raise Error(
                    State.WRONG_OBJECT_TYPE,
                    f'"{folder}{owner}" is a table with a log, so its Parquet files may hold rows that were deleted',
                    "Register that table by itself.",
                )
        if not _HIDDEN.search(relative):
            visible.append(entry)
    # Some tools mark a folder in an object store with an empty object of its name.
    folders = {folder}
    for parent in {locations.parent(entry.location) for entry in entries}:
        while len(parent) > len(folder) and parent not in folders:
            folders.add(parent)
            parent = locations.parent(parent)
    files = [entry for entry in visible if entry.size or entry.location not in folders]
    unnamed = [entry for entry in files if not entry.location.lower().endswith(_SUFFIXES)]
    verdicts = storage.each(lambda entry: _starts_like_parquet(storage, entry), unnamed, folder)
    others = {entry for entry, is_parquet in zip(unnamed, verdicts, strict=True) if not is_parquet}
    return [entry for entry in files if entry not in others]


def _starts_like_parquet(storage: Storage, entry: Entry) -> bool:
    """Hive gives its files no suffix. A file that lost its end still counts, and so fails the query."""

    def load() -> tuple[bool, int]:
        with closing(storage.open(entry.location, entry.size, stamp(entry))) as reader:
            return reader.read(0, 4) in _MAGICS, 400

    return storage.memo.get(("parquet magic", entry), load)
