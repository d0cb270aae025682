"""Each engine's own folder for data that doesn't fit in memory."""

import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout


class SpillFolder:
    """A lock marks a folder as in use, so that those of killed processes can be cleared."""

    def __init__(self, parent: Path) -> None:
        parent.mkdir(parents=True, exist_ok=True)
        for abandoned in parent.iterdir():
            if abandoned.is_dir():
                with suppress(Timeout), FileLock(abandoned.with_suffix(".lock"), timeout=0):
                    _remove(abandoned)
        self.path = parent / uuid.uuid4().hex
        self._lock = FileLock(self.path.with_suffix(".lock"), thread_local=False)
        self._lock.acquire()
        self.path.mkdir()

    def close(self) -> None:
        _remove(self.path)
        self._lock.release()


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.with_suffix(".lock").unlink(missing_ok=True)
