import pyarrow as pa
import pytest

from tests.support.iceberg_tables import Deleter
from tests.support.warehouse import open_catalog, write_table


@pytest.fixture
def catalog(tmp_path):
    return open_catalog(tmp_path / "elsewhere")


@pytest.fixture
def table_with(catalog):
    """Makes a table whose one Parquet file holds id 0, with more columns given as (id, name, Iceberg JSON type)."""

    def make(*columns, **metadata):
        table = Deleter(write_table(catalog, "t", pa.table({"id": [0]})).metadata_location)
        added = [{"id": id_, "name": name, "type": type_, "required": False} for id_, name, type_ in columns]
        table.edit(lambda json: (json["schemas"][0]["fields"].extend(added), json.update(metadata)))
        return table

    return make
