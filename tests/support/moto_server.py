"""An S3 stand-in that needs nothing but pip. It accepts any credentials; SeaweedFS checks them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.support.processes import LOOPBACK, free_ports, running
from tests.support.s3 import S3Access


@contextmanager
def moto_server(folder: Path) -> Iterator[S3Access]:
    (port,) = free_ports(1)
    access = S3Access(f"http://{LOOPBACK}:{port}", "moto", "moto-secret")
    command = [sys.executable, "-m", "moto.server", "--host", LOOPBACK, "--port", port]
    with running(command, folder / "moto.log", access.accepts_writes):
        yield access
