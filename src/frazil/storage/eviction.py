"""Least-recently-used eviction for disk caches whose readers touch the files that they use."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def evict(files: Iterable[Path], budget: int, used_before: float = float("inf")) -> int:
    """Delete the oldest files until the rest fit, sparing those used since `used_before`. Returns the bytes left."""
    found = []
    for path in files:
        with suppress(OSError):
            status = path.stat()
            found.append((status.st_mtime, status.st_size, path))
    total = sum(size for _, size, _ in found)
    for used, size, path in sorted(found):
        if total <= budget or used >= used_before:
            break
        with suppress(OSError):
            path.unlink(missing_ok=True)
            total -= size
    return total
