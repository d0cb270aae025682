"""The disk cache of remote bytes, shared between processes: one file per block, published by rename."""

import hashlib
import os
import threading
import time
import uuid
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import groupby
from pathlib import Path

from frazil.errors import Error
from frazil.storage.backend import Reader
from frazil.storage.eviction import evict
from frazil.storage.local import LocalReader, os_errors

BLOCK_SIZE = 512 * 1024
_CHECKSUM_SIZE = 4
_MAX_BLOCKS_PER_REQUEST = 64
_LISTED_SECONDS = 3600


class BlockCache:
    """A block that is damaged, evicted or can't be saved is fetched again: the cache never fails a read."""

    def __init__(self, folder: Path, budget: int) -> None:
        self._folder, self._budget = folder, budget
        self._lock = threading.Lock()
        self._sweep_after = 0

    def read(self, identity: str, size: int, offset: int, length: int, fetch: Callable[[int, int], bytes]) -> bytes:
        end = min(offset + length, size)
        if offset >= end:
            return b""
        stem = self._path(identity)
        numbers = range(offset // BLOCK_SIZE, (end - 1) // BLOCK_SIZE + 1)
        blocks = {number: block for number in numbers if (block := self._load(f"{stem}.{number}")) is not None}
        for (cached, _), run in groupby(numbers, lambda n: (n in blocks, n // _MAX_BLOCKS_PER_REQUEST)):
            if cached:
                continue
            missing = list(run)
            fetched = memoryview(fetch(missing[0] * BLOCK_SIZE, min((missing[-1] + 1) * BLOCK_SIZE, size)))
            for index, number in enumerate(missing):
                blocks[number] = fetched[index * BLOCK_SIZE : (index + 1) * BLOCK_SIZE]
                self._save(f"{stem}.{number}", blocks[number])
        return b"".join(blocks[n][max(offset - n * BLOCK_SIZE, 0) : end - n * BLOCK_SIZE] for n in numbers)

    def derived(self, identity: str, build: Callable[[Path], None]) -> Reader:
        """A whole file that `build` writes, and that shares the blocks' budget. Once open, it outlives eviction."""
        return self._open_or_build(self._path(identity), build)

    def materialize(self, identity: str, build: Callable[[Path], None]) -> tuple[str, int]:
        """The path and size of a file that `build` writes. A plan may name it: it stays for a while after each use."""
        path = self._folder / f"{Path(self._path(identity)).name}.listed"
        if not path.exists():
            evict(self._folder.glob("*.listed*"), 0, time.time() - _LISTED_SECONDS)
        with closing(self._open_or_build(str(path), build)) as reader:
            return str(path), reader.size

    def _open_or_build(self, path: str, build: Callable[[Path], None]) -> Reader:
        with suppress(OSError, Error):
            os.utime(path)
            return LocalReader(path)
        draft = Path(f"{path}.{uuid.uuid4().hex}")
        with os_errors("write file", path):
            try:
                draft.parent.mkdir(parents=True, exist_ok=True)
                build(draft)
                reader = LocalReader(str(draft))
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
        self._account(reader.size)
        return reader

    def _path(self, identity: str) -> str:
        digest = hashlib.sha256(identity.encode()).hexdigest()[:40]
        return f"{self._folder}/{digest[:2]}/{digest}"

    def _load(self, path: str) -> memoryview | None:
        try:
            with open(path, "rb", buffering=0) as file:
                stored = memoryview(file.readall())
            os.utime(path)
        except OSError:
            return None
        block = stored[_CHECKSUM_SIZE:]
        return block if block and stored[:_CHECKSUM_SIZE] == _checksum(block) else None

    def _save(self, path: str, block: memoryview) -> None:
        if self._budget < len(block):
            return
        draft = Path(f"{path}.{uuid.uuid4().hex}")
        try:
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(_checksum(block) + block)
            draft.replace(path)
        except OSError:
            with suppress(OSError):
                draft.unlink()
        self._account(len(block))

    def _account(self, added: int) -> None:
        """Sweeping lists the whole cache, so it leaves a tenth of the budget free and waits until that is used."""
        with self._lock:
            self._sweep_after -= added
            if self._sweep_after >= 0:
                return
            self._sweep_after = headroom = self._budget // 10
        evict(self._folder.glob("*/*"), self._budget - headroom)


def _checksum(block: memoryview) -> bytes:
    return zlib.crc32(block).to_bytes(_CHECKSUM_SIZE)
