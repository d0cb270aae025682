"""The in-memory cache of decoded metadata."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from cachetools import LRUCache

T = TypeVar("T")


class Memo:
    """Bounded in bytes and safe between threads. A key must identify content, so that nothing needs invalidating."""

    def __init__(self, budget: int) -> None:
        self._entries: LRUCache[Hashable, tuple[Any, int]] = LRUCache(budget, getsizeof=lambda entry: entry[1])
        self._lock = threading.Lock()

    def peek(self, key: Hashable) -> Any:
        with self._lock:
            entry = self._entries.get(key)
        return None if entry is None else entry[0]

    def put(self, key: Hashable, value: object, size: int) -> None:
        with self._lock:
            if size <= self._entries.maxsize:
                self._entries[key] = (value, size)

    def get(self, key: Hashable, load: Callable[[], tuple[T, int]]) -> T:
        """`load` returns the value, which is never None, and its rough size in bytes."""
        value: T | None = self.peek(key)
        if value is None:
            value, size = load()
            self.put(key, value, size)
        return value
