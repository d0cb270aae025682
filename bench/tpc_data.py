"""The tables and queries of a TPC benchmark."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.tpc import write_tables
from tests.support.warehouse import open_catalog


@dataclass(frozen=True)
class Dataset:
    title: str
    scale: float
    queries: dict[int, str]
    folder: str
    tables: dict[str, str]  # Metadata locations, before any append.
    parquet_bytes: int  # Before any append.
    appended: dict[str, str] = field(default_factory=dict)  # Metadata locations of the tables that an append changes.


def write_dataset(folder: Path, generate: Callable[[Path], object]) -> dict:
    """`generate` fills a folder with a Parquet file for each table."""
    source = folder / "source"
    source.mkdir()
    generate(source)
    tables = write_tables(open_catalog(folder), source)
    shutil.rmtree(source)
    parquet_bytes = sum(file.stat().st_size for file in folder.rglob("*.parquet"))
    return {"folder": str(folder), "tables": tables, "parquet_bytes": parquet_bytes}
