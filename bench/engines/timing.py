import time
from collections.abc import Callable
from typing import Any

CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}


def timed(action: Callable[[], Any], clock: str = "wall") -> tuple[float, Any]:
    start = CLOCKS[clock]()
    result = action()
    return CLOCKS[clock]() - start, result
