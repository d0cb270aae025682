"""Credentials and damaged objects, against a server that checks signatures."""

import uuid
from dataclasses import replace

import pyarrow as pa
import pytest

import frazil
from tests.support.s3 import object_at
from tests.support.statements import execute, register_tables
from tests.support.warehouse import open_catalog, write_table

ACCESS_DENIED, UNDEFINED_FILE, DATA_CORRUPTED = "28000", "58P01", "XX001"
SALES = pa.table({"person": [1, 2, 1], "amount": [10, 20, 30]})
PEOPLE = pa.table({"id": [1, 2], "name": ["Ada", "Grace"]})

FILES = {
    "metadata": lambda table: table.metadata_location,
    "manifest list": lambda table: table.current_snapshot().manifest_list,
    "manifest": lambda table: table.current_snapshot().manifests(table.io)[-1].manifest_path,
    "data": lambda table: table.scan().plan_files()[-1].file.file_path,
}


@pytest.fixture
def write(seaweed, tmp_path):
    def write(bucket, rows):
        catalog = open_catalog(tmp_path / bucket, f"s3://{bucket}/{uuid.uuid4()}", seaweed.admin)
        return write_table(catalog, bucket, rows)

    return write


@pytest.fixture
def connect(tmp_path):
    def connect(**access_by_bucket):
        storage = {f"s3://{bucket}": access.frazil_settings() for bucket, access in access_by_bucket.items()}
        return frazil.connect(tmp_path / "lake", threads=2, memory_limit="1GB", storage=storage)

    return connect


def register(db, **tables):
    execute(db, register_tables({name: table.metadata_location for name, table in tables.items()}))


def test_one_join_uses_the_credentials_of_each_bucket(seaweed, write, connect):
    with connect(**seaweed.readers) as db:
        register(db, sales=write("sales", SALES), people=write("people", PEOPLE))
        result = db.sql("SELECT name, sum(amount) FROM sales JOIN people ON person = id GROUP BY 1 ORDER BY 1")
        assert result.fetchall() == [("Ada", 40), ("Grace", 20)]


@pytest.mark.parametrize("mistake", ["wrong secret", "unknown key", "key of another bucket"])
def test_wrong_credentials_name_the_file(seaweed, write, connect, mistake):
    right = seaweed.readers["sales"]
    wrong = {
        "wrong secret": replace(right, secret="not-the-secret"),
        "unknown key": replace(right, key_id="nobody"),
        "key of another bucket": seaweed.readers["people"],
    }[mistake]
    table = write("sales", SALES)
    with connect(sales=right) as db:
        register(db, sales=table)

    with connect(sales=wrong) as db:
        for statement in ["SELECT * FROM sales", *register_tables({"again": table.metadata_location})]:
            with pytest.raises(frazil.Error) as raised:
                db.sql(statement).fetchall()
            assert raised.value.sqlstate == ACCESS_DENIED
            assert table.metadata_location in str(raised.value)
            assert wrong.secret not in str(raised.value)


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize(("damage", "sqlstate"), [("missing", UNDEFINED_FILE), ("truncated", DATA_CORRUPTED)])
def test_a_damaged_object_is_named(seaweed, write, connect, file, damage, sqlstate):
    table = write("sales", SALES)
    # With a sound file beside the damaged one, a reader that skipped it would return rows.
    table.append(SALES)
    location, client = FILES[file](table), seaweed.admin.client
    if damage == "missing":
        client.delete_object(**object_at(location))
    else:
        content = client.get_object(**object_at(location))["Body"].read()
        client.put_object(**object_at(location), Body=content[:-20])

    with connect(sales=seaweed.readers["sales"]) as db, pytest.raises(frazil.Error) as raised:
        register(db, sales=table)
        db.sql("SELECT * FROM sales").fetchall()
    assert raised.value.sqlstate == sqlstate
    assert location in str(raised.value)
