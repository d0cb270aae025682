"""Iceberg tables written by PyIceberg with its default settings."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import Table

from tests.support.s3 import S3Access

NAMESPACE = "tables"
# PyIceberg holds a whole append in memory. This many rows of lineitem take about 1 GB.
_BATCH_ROWS, _BATCHES_PER_APPEND = 100_000, 64


def open_catalog(folder: Path, location: str | None = None, s3: S3Access | None = None) -> SqlCatalog:
    """A catalog in `folder`, whose tables go there too unless `location` says otherwise."""
    folder.mkdir(parents=True, exist_ok=True)
    catalog = SqlCatalog(
        "pyiceberg",
        uri=f"sqlite:///{folder / 'catalog.db'}",
        warehouse=location or f"file://{folder}",
        **(s3.pyiceberg_properties() if s3 else {}),
    )
    catalog.create_namespace_if_not_exists(NAMESPACE)
    return catalog


def write_table(catalog: SqlCatalog, name: str, rows: pa.Table) -> Table:
    table = catalog.create_table((NAMESPACE, name), rows.schema)
    table.append(rows)
    return table


def load_parquet(catalog: SqlCatalog, source: Path) -> Table:
    """Rewrites a Parquet file of any size as a table of the same name."""
    chunks = _chunks(source)
    table = write_table(catalog, source.stem, next(chunks))
    for rows in chunks:
        table.append(rows)
    return table


def _chunks(source: Path) -> Iterator[pa.Table]:
    file = pq.ParquetFile(source)
    # PyIceberg takes no string views, and assigns field ids itself.
    schema = pa.schema(
        pa.field(field.name, pa.string() if pa.types.is_string_view(field.type) else field.type, field.nullable)
        for field in file.schema_arrow
    )
    batches = (batch.cast(schema) for batch in file.iter_batches(_BATCH_ROWS))
    while chunk := list(islice(batches, _BATCHES_PER_APPEND)):
        yield pa.Table.from_batches(chunk)
