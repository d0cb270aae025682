"""TPC-DS data from the peer's tpcds extension, written as unpartitioned Iceberg tables by PyIceberg."""

from pathlib import Path

from bench.generated import generate_once
from bench.tpc_data import Dataset, write_dataset
from tests.support import tpcds
from tests.support.peer import start_peer


def prepare(scale: float) -> Dataset:
    written = generate_once(f"tpcds-{scale:g}", lambda folder: write_dataset(folder, lambda to: _generate(to, scale)))
    with start_peer() as peer:
        return Dataset("TPC-DS", scale, tpcds.load_queries(peer), **written)


def _generate(source: Path, scale: float) -> None:
    with start_peer() as peer:
        tpcds.generate_data(peer, source, scale)
