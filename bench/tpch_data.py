"""TPC-H data from tpchgen-cli, written as unpartitioned Iceberg tables by PyIceberg with its default settings.

A table of more than 6.4 million rows is written in several appends, which bounds the memory needed. Afterwards
PyIceberg appends 1% more to orders and lineitem. Iceberg keeps both versions, so each is named by its metadata file
and neither is ever written again.

The new rows are the first 1% of the orders, with their line items, under fresh order keys and one day later. So
every foreign key still holds, and no new order ties with its original in a top-N query.
"""

import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.table import Table

from bench.generated import generate_once
from bench.tpc_data import Dataset, write_dataset
from tests.support import tpch
from tests.support.peer import start_peer
from tests.support.tools import venv_program
from tests.support.warehouse import NAMESPACE, open_catalog

_ORDER_KEYS = {"orders": "o_orderkey", "lineitem": "l_orderkey"}
_ORDER_KEYS_PER_SCALE = 6_000_000


def prepare(scale: float) -> Dataset:
    written = generate_once(f"tpch-{scale:g}", lambda folder: _generate(folder, scale))
    return Dataset("TPC-H", scale, _queries(scale), **written)


def _queries(scale: float) -> dict[int, str]:
    """Those of the peer's tpch extension, with Q11's fraction divided by the scale, as the specification asks."""
    with start_peer() as peer:
        queries = tpch.load_queries(peer)
    assert "0.0001000000" in queries[11]
    return queries | {11: queries[11].replace("0.0001000000", f"{0.0001 / scale:.10f}")}


def _generate(folder: Path, scale: float) -> dict:
    generator = [venv_program("tpchgen-cli"), "parquet", "--quiet", f"--scale-factor={scale:g}"]
    written = write_dataset(folder, lambda source: subprocess.run([*generator, f"--output-dir={source}"], check=True))
    catalog = open_catalog(folder)
    appended = {
        name: _append_one_percent(catalog.load_table((NAMESPACE, name)), key, round(scale * _ORDER_KEYS_PER_SCALE))
        for name, key in _ORDER_KEYS.items()
    }
    return written | {"appended": appended}


def _append_one_percent(table: Table, key: str, last_key: int) -> str:
    rows = table.scan(f"{key} <= {last_key // 100}").to_arrow()
    for index, field in enumerate(rows.schema):
        if field.name == key:
            rows = rows.set_column(index, field, pc.add(rows[index], last_key))
        elif pa.types.is_date32(field.type):
            next_day = pc.add(rows[index].cast(pa.int32()), pa.scalar(1, pa.int32())).cast(field.type)
            rows = rows.set_column(index, field, next_day)
    table.append(rows)
    return table.metadata_location
