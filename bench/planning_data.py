"""An Iceberg table of many files, of which only the metadata exists: planning opens no data file.

It stands for a stream of events with ten columns, partitioned by day, with 100 files a day and 1,000 files in each
manifest. PyIceberg's own writers write the manifests, with sizes, counts and bounds for every column. Ids rise from
file to file, so their bounds can prune; the bounds of the other columns overlap.
"""

import random
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

from pyiceberg import types
from pyiceberg.conversions import to_bytes
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestFile,
    write_manifest,
    write_manifest_list,
)
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import Table
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.transforms import DayTransform
from pyiceberg.typedef import Record
from pyiceberg.utils.datetime import date_to_days, datetime_to_micros

from bench.generated import generate_once
from tests.support.warehouse import NAMESPACE, open_catalog

FILES_PER_DAY = 100
ROWS_PER_FILE = 500_000
FIRST_DAY = datetime(2022, 1, 1)
_FILES_PER_MANIFEST = 1_000
_SNAPSHOT_ID = 7_340_912_558_201_466_113
_COMPRESSION = "deflate"  # What PyIceberg and Spark use by default.

_COLUMNS = {
    "id": types.LongType(),
    "ts": types.TimestampType(),
    "user_id": types.LongType(),
    "session": types.StringType(),
    "country": types.StringType(),
    "url": types.StringType(),
    "status": types.IntegerType(),
    "latency": types.DoubleType(),
    "price": types.DecimalType(12, 2),
    "is_bot": types.BooleanType(),
}
_SCHEMA = Schema(*(types.NestedField(id_, *column) for id_, column in enumerate(_COLUMNS.items(), 1)))
_SPEC = PartitionSpec(PartitionField(_SCHEMA.find_field("ts").field_id, 1000, DayTransform(), "ts_day"))


@dataclass(frozen=True)
class EventTable:
    files: int
    folder: str  # Of PyIceberg's catalog.
    metadata: str


def prepare(files: int) -> EventTable:
    return EventTable(files, **generate_once(f"planning-{files}", lambda folder: _generate(folder, files)))


def _generate(folder: Path, files: int) -> dict:
    catalog = open_catalog(folder)
    table = catalog.create_table((NAMESPACE, "events"), _SCHEMA, partition_spec=_SPEC)
    manifest_list = f"{table.location()}/metadata/snap-{_SNAPSHOT_ID}.avro"
    with write_manifest_list(2, table.io.new_output(manifest_list), _SNAPSHOT_ID, None, 1, _COMPRESSION) as writer:
        writer.add_manifests(list(_write_manifests(table, files)))
    totals = {"total-data-files": str(files), "total-records": str(files * ROWS_PER_FILE)}
    snapshot = Snapshot(
        snapshot_id=_SNAPSHOT_ID,
        sequence_number=1,
        manifest_list=manifest_list,
        summary=Summary(Operation.APPEND, **totals),
        schema_id=table.schema().schema_id,
    )
    main = SetSnapshotRefUpdate(ref_name="main", type="branch", snapshot_id=_SNAPSHOT_ID)
    committed = catalog.commit_table(table, (), (AddSnapshotUpdate(snapshot=snapshot), main))
    return {"folder": str(folder), "metadata": committed.metadata_location}


def _write_manifests(table: Table, files: int) -> Iterator[ManifestFile]:
    chance = random.Random(0)
    for first in range(0, files, _FILES_PER_MANIFEST):
        output = table.io.new_output(f"{table.location()}/metadata/{uuid.uuid4()}-m0.avro")
        with write_manifest(2, table.spec(), table.schema(), output, _SNAPSHOT_ID, _COMPRESSION) as writer:
            for number in range(first, min(first + _FILES_PER_MANIFEST, files)):
                file = _data_file(table.location(), number, chance)
                writer.add(ManifestEntry.from_args(status=ManifestEntryStatus.ADDED, data_file=file))
        yield writer.to_manifest_file()


def _data_file(location: str, number: int, chance: random.Random) -> DataFile:
    day = FIRST_DAY + timedelta(days=number // FILES_PER_DAY)
    midnight, between = datetime_to_micros(day), chance.randrange
    bounds = {
        "id": (number * ROWS_PER_FILE, (number + 1) * ROWS_PER_FILE - 1),
        "ts": (midnight + between(10**6), midnight + 86_399 * 10**6 + between(10**6)),
        "user_id": (between(1000), 10**8 - between(1000)),
        "session": (f"0000{between(16**12):012x}", f"ffff{between(16**12):012x}"),
        "country": ("AD", "ZW"),
        "url": (f"/about/{between(10**9):09}", f"/watch/{between(10**9):09}"),
        "status": (200, chance.choice([404, 500, 503])),
        "latency": (chance.random(), 1000 + 9000 * chance.random()),
        "price": (Decimal(between(100)).scaleb(-2), Decimal(between(10**5, 10**6)).scaleb(-2)),
        "is_bot": (False, True),
    }
    fields = _SCHEMA.fields
    lower, upper = (
        {field.field_id: to_bytes(field.field_type, bounds[field.name][end]) for field in fields} for end in (0, 1)
    )
    sizes = {field.field_id: between(10**5, 5 * 10**6) for field in fields}
    return DataFile.from_args(
        content=DataFileContent.DATA,
        file_path=f"{location}/data/ts_day={day.date()}/00000-{number}-{uuid.uuid4()}.parquet",
        file_format=FileFormat.PARQUET,
        partition=Record(date_to_days(day.date())),
        record_count=ROWS_PER_FILE,
        file_size_in_bytes=sum(sizes.values()),
        column_sizes=sizes,
        value_counts=dict.fromkeys(sizes, ROWS_PER_FILE),
        null_value_counts={field.field_id: 0 if field.name in ("id", "ts") else between(100) for field in fields},
        nan_value_counts={_SCHEMA.find_field("latency").field_id: 0},
        lower_bounds=lower,
        upper_bounds=upper,
        split_offsets=[4],
    )
