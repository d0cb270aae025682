"""Work that nobody waits for, done one job at a time."""

import logging
import queue
import threading
from collections.abc import Callable
from contextlib import suppress

from frazil.engine.control import Control

Job = Callable[[Control], object]

_MOST_WAITING = 64
_POLL_SECONDS = 0.05
_POLLS_BEFORE_STARTING_ANYWAY = 40

log = logging.getLogger("frazil")


class Background:
    """Jobs only build what can be done without, so one that fails, or finds the queue full, is just dropped."""

    def __init__(self, is_busy: Callable[[], bool]) -> None:
        self._is_busy = is_busy
        self._jobs: queue.Queue[Job | None] = queue.Queue(_MOST_WAITING)
        self._control = Control()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="frazil-background", daemon=True)
        self._thread.start()

    def submit(self, job: Job | None) -> None:
        with suppress(queue.Full):
            self._jobs.put_nowait(job)

    def close(self) -> None:
        self._closing.set()
        self._control.cancel()
        self.submit(None)
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _work(self) -> None:
        while (job := self._jobs.get()) and self._wait_for_a_lull():
            try:
                job(self._control)
            except Exception:
                log.info("a background job failed", exc_info=True)

    def _wait_for_a_lull(self) -> bool:
        """False if the lake is closing."""
        for _ in range(_POLLS_BEFORE_STARTING_ANYWAY):
            if self._closing.wait(_POLL_SECONDS) or not self._is_busy():
                break
        return not self._closing.is_set()
