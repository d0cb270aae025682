import os
import subprocess
import sys

import pytest


class Frazil:
    """The real command, in a folder and a home of its own."""

    program = (sys.executable, "-m", "frazil")

    def __init__(self, folder):
        self.options = {"cwd": folder, "env": os.environ | {"HOME": str(folder), "TERM": "xterm"}}
        self.started = []

    def __call__(self, *arguments, stdin=""):
        command = [*self.program, *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120, **self.options)

    def start(self, *arguments, **streams):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.started.append(subprocess.Popen([*self.program, *arguments], text=True, **pipes | streams, **self.options))
        return self.started[-1]


@pytest.fixture
def frazil(tmp_path):
    command = Frazil(tmp_path)
    yield command
    for process in command.started:
        with process:
            process.kill()
