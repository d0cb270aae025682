"""Time travel and metadata tables."""

import os
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from tests.delta.logs import column, header, inline_vector, remove
from tests.support.errors import fails
from tests.support.iceberg_tables import in_every_mode, register


def moment(milliseconds):
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


def commit(log, file_time, *actions, stamp=None):
    """Adds one row, so that version n has n + 1."""
    log.version += 1
    info = {"commitInfo": {} if stamp is None else {"inCommitTimestamp": stamp}}
    path = log.write(log.file(log.version), [info, *actions, log.data(f"f{log.version}", {"id": [log.version]})])
    os.utime(path, ns=(file_time * 10**6,) * 2)


def version_at(db, milliseconds):
    [(version,)] = db.sql(f"SELECT max(id) FROM t TIMESTAMP AS OF '{moment(milliseconds)}'").fetchall()
    return version


def test_every_version_is_that_of_deltalake(db, tmp_path):
    location = tmp_path / "delta"
    write_deltalake(location, pa.table({"id": [1, 2]}))
    write_deltalake(location, pa.table({"id": [3], "more": ["x"]}), mode="append", schema_mode="merge")
    DeltaTable(location).create_checkpoint()
    DeltaTable(location).delete("id = 2")
    write_deltalake(location, pa.table({"more": [0.5], "id": [9]}), mode="overwrite", schema_mode="overwrite")
    register(db, location)
    for version in range(4):
        expected = DeltaTable(location, version).to_pyarrow_table().sort_by("id").to_pylist()
        for spelling in (version, f"'{version}'"):
            found = in_every_mode(db, f"SELECT * FROM t VERSION AS OF {spelling} ORDER BY id")
            assert found == [tuple(row.values()) for row in expected]
    operations = [(entry["version"], entry["operation"]) for entry in DeltaTable(location).history()]
    assert db.sql('SELECT version, operation FROM "t$history" ORDER BY 1 DESC').fetchall() == operations
    with fails("22023", "no version 4", "latest version is 3"):
        db.sql("SELECT * FROM t VERSION AS OF 4")
    with fails("0A000", '"main"'):
        db.sql("SELECT * FROM t VERSION AS OF 'main'")


def test_file_times_are_made_to_rise(db, log):
    commit(log, 5000, *header())
    for file_time in (4000, 5000, 9000):
        commit(log, file_time)
    register(db, log.location)
    assert [version_at(db, time) for time in (5000, 5001, 5002, 8999, 9000, 10**12)] == [0, 1, 2, 2, 3, 3]
    with fails("22023", "as old as 1970-01-01 00:00:04.999+00", "begins at 1970-01-01 00:00:05+00"):
        version_at(db, 4999)


@pytest.mark.parametrize(("file_times", "before"), [((1000, 2000), 1), ((8000, 9000), None)], ids=["kept", "copied"])
def test_in_commit_timestamps_count_from_the_version_that_enabled_them(db, log, file_times, before):
    protocol, metadata = header()
    commit(log, file_times[0], protocol, metadata)
    commit(log, file_times[1])
    enabled = {"delta.enableInCommitTimestamps": "true", "delta.inCommitTimestampEnablementVersion": "2"}
    commit(log, 1, {"metaData": metadata["metaData"] | {"configuration": enabled}}, stamp=3000)
    commit(log, 2, stamp=4000)
    register(db, log.location)
    assert [version_at(db, time) for time in (3000, 3999, 4000, 8500)] == [2, 2, 3, 3]
    times = db.sql('SELECT "timestamp" FROM "t$history" ORDER BY version').fetchall()
    assert times == [(moment(time),) for time in (*file_times, 3000, 4000)]
    if before is None:
        with fails("22023", "as old as"):
            version_at(db, 2999)
    else:
        assert version_at(db, 2999) == before


def test_a_cleaned_log_begins_at_its_first_checkpoint(db, log):
    commit(log, 1000, *header())
    for file_time in (2000, 3000, 4000):
        commit(log, file_time)
    log.write(log.file(2, "checkpoint.parquet"), [*header(), *(log.data(f"f{n}", {"id": [n]}) for n in range(3))])
    log.file(0).unlink()
    register(db, log.location)
    assert version_at(db, 3500) == 2
    with fails("22023", "begins at 1970-01-01 00:00:03+00"):
        version_at(db, 2500)
    with fails("22023", "no version 1", "up to version 2"):
        db.sql("SELECT * FROM t VERSION AS OF 1")


def test_a_transaction_sees_no_later_version(db, log):
    commit(log, 1000, *header())
    register(db, log.location)
    db.sql("BEGIN; SELECT * FROM t").fetchall()
    commit(log, 2000)
    assert version_at(db, 3000) == 0


def test_files_and_partitions(db, log):
    first = log.data("a", {"id": [1, 2]}, partition={"p": "2025-01-31"})
    columns = column("id", "long"), column("p", "date")
    log.commit(*header(*columns, partition_by=["p"], features=["deletionVectors"]), first)
    others = log.data("b", {"id": [3]}, partition={"p": "2025-01-31"}), log.data("c", {"id": [4]}, stats=None)
    log.commit(remove("a"), {"add": first["add"] | {"deletionVector": inline_vector([0])}}, *others)
    register(db, log.location)
    files = db.sql('SELECT file_path, record_count, deleted_record_count FROM "t$files" ORDER BY 1').fetchall()
    assert files == [(f"{log.root}/a", 2, 1), (f"{log.root}/b", 1, 0), (f"{log.root}/c", None, 0)]
    totals = 'SELECT CAST((x.partition).p AS text), record_count, file_count FROM "t$partitions" AS x ORDER BY 1'
    assert db.sql(totals).fetchall() == [("2025-01-31", 3, 2), (None, None, 1)]
    assert db.sql('SELECT count(*) FROM "t$files" VERSION AS OF 0').fetchall() == [(1,)]
    with fails("0A000", '"manifests"', "Delta"):
        db.sql('SELECT * FROM "t$manifests"')
