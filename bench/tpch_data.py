"""TPC-H data from tpchgen-cli, written as unpartitioned Iceberg tables by PyIceberg with its default settings.

A table of more than 6.4 million rows is written in several appends, which bounds the memory needed. Afterwards
PyIceberg appends 1% more to orders and lineitem. Iceberg keeps both versions, so each is named by its metadata file
and neither is ever written again.

The new rows are the first 1% of the orders, with their line items, under fresh order keys and one day later. So
every foreign key still holds, and no new order ties with its original in a top-N query.
"""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.table import Table

from bench.generated import generate_once
from tests.support import tpch
from tests.support.tools import venv_program
from tests.support.warehouse import NAMESPACE, open_catalog

_ORDER_KEYS = {"orders": "o_orderkey", "lineitem": "l_orderkey"}
_ORDER_KEYS_PER_SCALE = 6_000_000


@dataclass(frozen=True)
class Dataset:
    scale: float
    folder: str
    tables: dict[str, str]  # Metadata locations, before the append.
    appended: dict[str, str]  # And after it, for the tables that it changes.
    parquet_bytes: int  # Before the append.


def prepare(scale: float) -> Dataset:
    return Dataset(scale, **generate_once(f"tpch-{scale:g}", lambda folder: _generate(folder, scale)))


def _generate(folder: Path, scale: float) -> dict:
    source = folder / "source"
    generator = [venv_program("tpchgen-cli"), "parquet", "--quiet", f"--scale-factor={scale:g}"]
    subprocess.run([*generator, f"--output-dir={source}"], check=True)
    catalog = open_catalog(folder)
    tables = tpch.write_tables(catalog, source)
    shutil.rmtree(source)
    parquet_bytes = sum(file.stat().st_size for file in folder.rglob("*.parquet"))
    appended = {
        name: _append_one_percent(catalog.load_table((NAMESPACE, name)), key, round(scale * _ORDER_KEYS_PER_SCALE))
        for name, key in _ORDER_KEYS.items()
    }
    return {"folder": str(folder), "tables": tables, "appended": appended, "parquet_bytes": parquet_bytes}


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
