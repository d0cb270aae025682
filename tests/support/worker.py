"""An object that lives in a process of its own, under any Python, with a memory ceiling and a timeout per call.

Calls and their results travel as pickles over the child's standard input and output. This module needs only the
standard library, because the peer's venv imports it too.
"""

import os
import pickle
import pkgutil
import resource
import select
import subprocess
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from tests.support.tools import CHECKOUT


class Worker:
    def __init__(
        self,
        factory: str,
        *arguments: object,
        python: Path | str = sys.executable,
        memory_ceiling: int = 8 << 30,
        timeout: float = 240,
    ) -> None:
        """`factory` is "module:Class", and is called with `arguments` in the new process."""
        self._factory, self._timeout = factory, timeout
        command = [python, "-m", __name__, factory, str(memory_ceiling)]
        self._process = subprocess.Popen(command, cwd=CHECKOUT, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        try:
            self._exchange(arguments)
        except BaseException:
            self.close()
            raise

    def call(self, method: str, *arguments: object) -> Any:
        return self._exchange((method, arguments))

    def close(self) -> None:
        if not self._process.stdout.closed:
            self._process.kill()
            self._process.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _exchange(self, request: object) -> Any:
        _send(self._process.stdin, request)
        if not select.select([self._process.stdout], [], [], self._timeout)[0]:
            self._process.kill()
            raise TimeoutError(f"{self._factory} gave no answer in {self._timeout} s")
        try:
            failure, result = pickle.load(self._process.stdout)
        except EOFError:
            raise RuntimeError(f"{self._factory} ended with status {self._process.wait()}") from None
        if failure:
            raise RuntimeError(f"{self._factory} failed:\n{failure}")
        return result


def peak_memory() -> int:
    """The most bytes that this process has had resident."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, getrusage would count the parent's memory from before exec.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def _send(pipe: Any, message: object) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _enforce(memory_ceiling: int) -> None:
    # An address-space rlimit would not do: allocators reserve far more than they touch.
    while peak_memory() <= memory_ceiling:
        time.sleep(0.5)
    print(f"worker passed its memory ceiling of {memory_ceiling >> 20} MiB", file=sys.stderr, flush=True)
    os._exit(1)


def _serve(factory: str, memory_ceiling: int) -> None:
    # Whatever a library prints must not land among the pickles.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    threading.Thread(target=_enforce, args=[memory_ceiling], daemon=True).start()
    target = None
    while True:
        request = pickle.load(sys.stdin.buffer)
        try:
            if target is None:
                target, result = pkgutil.resolve_name(factory)(*request), None
            else:
                method, arguments = request
                result = getattr(target, method)(*arguments)
        except Exception:
            _send(replies, (traceback.format_exc(), None))
        else:
            _send(replies, (None, result))


if __name__ == "__main__":
    with suppress(EOFError, KeyboardInterrupt):
        _serve(sys.argv[1], int(sys.argv[2]))
