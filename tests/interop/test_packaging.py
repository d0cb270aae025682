"""Frazil installs into an empty venv, away from the checkout and without the development tools, and runs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.tools import CHECKOUT, venv_program

CONSTRAINTS = CHECKOUT / "constraints.txt"
UV = venv_program("uv")


def run(folder, *command):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    # Built by way of the source distribution, which proves that complete too.
    run(folder, UV, "build", "--python", sys.executable, "--build-constraints", CONSTRAINTS, "-o", "dist", CHECKOUT)
    (built,) = (folder / "dist").glob("*.whl")
    return built


def git_url(_):
    """Installs the last commit, not the work tree."""
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_installs_and_runs_the_demo(tmp_path, package):
    venv = tmp_path / "venv"
    python = venv / "bin" / "python"
    run(tmp_path, UV, "venv", "--python", sys.executable, venv)
    pins = ["--constraints", CONSTRAINTS, "--build-constraints", CONSTRAINTS]
    run(tmp_path, UV, "pip", "install", "--python", python, *pins, package(tmp_path))

    installed = run(tmp_path, python, "-c", "import frazil; print(frazil.__file__)")
    assert Path(installed.strip()).is_relative_to(venv)
    assert "skipped" in run(tmp_path, venv / "bin" / "frazil", "demo").lower()
