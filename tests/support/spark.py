"""Starts real Spark with Iceberg's Java runtime, in a process of its own."""

from pathlib import Path

from tests.support import tools
from tests.support.worker import Worker


def start_spark(folder: Path) -> Worker:
    """Iceberg tables go to `folder`/tables/NAME."""
    return Worker("tests.support.spark_driver:Spark", str(folder), python=tools.spark_python(), timeout=280)
