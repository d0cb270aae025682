"""Small Iceberg tables written by PyIceberg, and delete files added to them as the specification describes."""

import json
import random
import uuid
import zlib
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.table import StaticTable
from pyroaring import BitMap64


def local(location):
    return Path(location.removeprefix("file://"))


def register(db, location, name="t"):
    db.sql(f"DROP TABLE IF EXISTS {name}")
    return db.sql("CALL system.register_table($1, $2)", [name, str(location)])


def metadata_location(db, name="t"):
    return dict(db.sql(f"DESCRIBE EXTENDED {name}").fetchall())["location"]


def as_pyiceberg(db, name="t"):
    return StaticTable.from_metadata(metadata_location(db, name))


def data_files(table):
    """Oldest first."""
    entries = table.inspect.entries().to_pylist()
    return [entry["data_file"]["file_path"] for entry in sorted(entries, key=lambda entry: entry["sequence_number"])]


def in_every_mode(db, sql, table="t"):
    """The query's rows, after checking that no accelerator changes them."""
    db.sql("SET hot_tier = off; SET pruning = off")
    rows = db.sql(sql).fetchall()
    for setting in ("SET pruning = on", f"SET hot_tier = on; CALL system.warm('{table}')"):
        db.sql(setting)
        assert repr(db.sql(sql).fetchall()) == repr(rows), f"{sql} after {setting}"
    return rows


def _field(id_, name, type_, optional=False):
    return {"name": name, "field-id": id_, "type": ["null", type_] if optional else type_}


def _with_id(name, type_, id_):
    return pa.field(name, type_, metadata={"PARQUET:field_id": str(id_)})


class Deleter:
    """Commits delete files on top of a metadata file. Partition values, if any, are strings."""

    def __init__(self, location):
        self.location = local(location)
        self._folder = self.location.parent

    def positions(self, deleted, partition=(), sequence_number=None):
        path = self._folder / f"{uuid.uuid4()}.parquet"
        schema = pa.schema([_with_id("file_path", pa.string(), 2147483546), _with_id("pos", pa.int64(), 2147483545)])
        rows = [{"file_path": file, "pos": position} for file in sorted(deleted) for position in deleted[file]]
        pq.write_table(pa.Table.from_pylist(rows, schema), path)
        return self._commit([self._entry(path, 1, len(rows), partition)], sequence_number)

    def equality(self, keys, field_ids, partition=(), sequence_number=None):
        path = self._folder / f"{uuid.uuid4()}.parquet"
        schema = pa.schema(_with_id(f.name, f.type, id_) for f, id_ in zip(keys.schema, field_ids, strict=True))
        pq.write_table(keys.cast(schema), path)
        entry = self._entry(path, 2, keys.num_rows, partition) | {"equality_ids": field_ids}
        return self._commit([entry], sequence_number)

    def vectors(self, deleted, partition=()):
        path, content, places = self._folder / f"{uuid.uuid4()}.puffin", b"PFA1", []
        for file, positions in deleted.items():
            body = bytes.fromhex("d1d33964") + BitMap64(positions).serialize()
            blob = len(body).to_bytes(4) + body + zlib.crc32(body).to_bytes(4)
            place = {"referenced_data_file": file, "content_offset": len(content), "content_size_in_bytes": len(blob)}
            places.append((len(positions), place))
            content += blob
        path.write_bytes(content)
        return self._commit([self._entry(path, 1, count, partition) | place for count, place in places], None)

    def file(self, path, rows, content=0, **entry):
        """Commits a data or delete file that is already written."""
        return self._commit([self._entry(path, content, rows, ()) | entry], None)

    def edit(self, change):
        metadata = json.loads(self.location.read_text())
        change(metadata)
        self.location = self._folder / f"{uuid.uuid4()}.metadata.json"
        self.location.write_text(json.dumps(metadata))
        return self.location

    def _entry(self, path, content, rows, partition):
        self.last_file = path
        return {
            "content": content,
            "file_path": f"file://{path}",
            "file_format": path.suffix[1:].upper(),
            "partition": {f"p{index}": value for index, value in enumerate(partition)},
            "record_count": rows,
            "file_size_in_bytes": path.stat().st_size,
        }

    def _commit(self, files, sequence_number):
        metadata = json.loads(self.location.read_text())
        [parent] = (s for s in metadata["snapshots"] if s["snapshot-id"] == metadata["current-snapshot-id"])
        sequence, snapshot_id = metadata["last-sequence-number"] + 1, random.getrandbits(60)
        manifest = self._write_manifest(files, sequence_number)
        with local(parent["manifest-list"]).open("rb") as file:
            reader = fastavro.reader(file)
            listed = list(reader)
        listed.append(
            listed[0]
            | {"manifest_path": f"file://{manifest}", "manifest_length": manifest.stat().st_size}
            | {"content": min(files[0]["content"], 1)}
            | {"sequence_number": sequence, "added_files_count": len(files), "existing_files_count": 0}
            | {"added_snapshot_id": snapshot_id, "partitions": None}
        )
        listing = self._folder / f"snap-{uuid.uuid4()}.avro"
        with listing.open("wb") as file:
            fastavro.writer(file, reader.writer_schema, listed)
        snapshot = {"snapshot-id": snapshot_id, "sequence-number": sequence, "manifest-list": f"file://{listing}"}
        metadata["snapshots"].append(parent | snapshot)
        metadata |= {"current-snapshot-id": snapshot_id, "last-sequence-number": sequence, "refs": {}}
        self.location = self._folder / f"{sequence + 100:05}-{uuid.uuid4()}.metadata.json"
        self.location.write_text(json.dumps(metadata))
        return self.location

    def _write_manifest(self, files, sequence_number):
        partition = [
            _field(1000 + n, name, "float" if isinstance(value, float) else "string", True)
            for n, (name, value) in enumerate(files[0]["partition"].items())
        ]
        fields = [
            _field(134, "content", "int"),
            _field(100, "file_path", "string"),
            _field(101, "file_format", "string"),
            _field(102, "partition", {"type": "record", "name": "r102", "fields": partition}),
            _field(103, "record_count", "long"),
            _field(104, "file_size_in_bytes", "long"),
            _field(135, "equality_ids", {"type": "array", "items": "int"}, True),
            _field(143, "referenced_data_file", "string", True),
            _field(144, "content_offset", "long", True),
            _field(145, "content_size_in_bytes", "long", True),
        ]
        entry = [
            _field(0, "status", "int"),
            _field(3, "sequence_number", "long", True),
            _field(2, "data_file", {"type": "record", "name": "r2", "fields": fields}),
        ]
        path = self._folder / f"{uuid.uuid4()}-m0.avro"
        with path.open("wb") as file:
            records = [{"status": 1, "sequence_number": sequence_number, "data_file": data} for data in files]
            fastavro.writer(file, {"type": "record", "name": "manifest_entry", "fields": entry}, records)
        return path
