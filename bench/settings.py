"""What every engine in a run is given."""

import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.tools import CHECKOUT
from tests.support.worker import Worker

DATA = (CHECKOUT / ".bench").resolve()
# An engine's own limit covers its buffers, but not Python, its libraries or the results.
_HEADROOM_GB = 2


@dataclass(frozen=True)
class Settings:
    rounds: int
    threads: int
    memory_gb: int
    timeout: float
    clock: str

    @property
    def engine_options(self) -> dict[str, object]:
        """Frazil and DuckDB spell these alike."""
        return {"threads": self.threads, "memory_limit": f"{self.memory_gb}GB"}

    def start(self, factory: str, *arguments: object, python: Path | str = sys.executable) -> Worker:
        ceiling = (self.memory_gb + _HEADROOM_GB) << 30
        return Worker(factory, *arguments, python=python, memory_ceiling=ceiling, timeout=self.timeout)
