"""Starts the peer: another release of DuckDB, which shares no process and no Iceberg code with Frazil."""

from tests.support import tools
from tests.support.worker import Worker


def start_peer() -> Worker:
    return Worker("tests.support.peer_duckdb:PeerDuckDB", python=tools.peer_python())
