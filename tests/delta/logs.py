"""Writes Delta logs by the protocol, for what `deltalake` can't write, and looks into snapshots."""

import json
import struct
import uuid
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
from pyroaring import BitMap

from frazil.formats.predicate import ALWAYS

_Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
_TEXT_MAP = pa.map_(pa.string(), pa.string())
_VECTOR = {
    "storageType": pa.string(),
    "pathOrInlineDv": pa.string(),
    "offset": pa.int32(),
    "sizeInBytes": pa.int32(),
    "cardinality": pa.int64(),
}
_ADD = {
    "path": pa.string(),
    "partitionValues": _TEXT_MAP,
    "size": pa.int64(),
    "modificationTime": pa.int64(),
    "stats": pa.string(),
    "deletionVector": pa.struct(_VECTOR),
}
_OTHER_ACTIONS = {
    "remove": {"path": pa.string()},
    "metaData": {
        "id": pa.string(),
        "schemaString": pa.string(),
        "partitionColumns": pa.list_(pa.string()),
        "configuration": _TEXT_MAP,
    },
    "protocol": {"minReaderVersion": pa.int32(), "readerFeatures": pa.list_(pa.string())},
    "sidecar": {"path": pa.string(), "sizeInBytes": pa.int64()},
    "checkpointMetadata": {"version": pa.int64()},
}


def column(name, type_, physical=None, id_=None, **notes):
    if physical:
        notes |= {"delta.columnMapping.physicalName": physical, "delta.columnMapping.id": id_}
    return {"name": name, "type": type_, "nullable": True, "metadata": notes}


def struct_of(*columns):
    return {"type": "struct", "fields": list(columns)}


def header(*columns, partition_by=(), features=(), mapping=None, version=3, table_id="one"):
    """The protocol and metaData actions."""
    features = [*features, *(["columnMapping"] if mapping else [])]
    metadata = {
        "id": table_id,
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps(struct_of(*(columns or [column("id", "long")]))),
        "partitionColumns": list(partition_by),
        "configuration": {"delta.columnMapping.mode": mapping} if mapping else {},
    }
    protocol = {"minReaderVersion": version, "minWriterVersion": 7}
    return [{"protocol": protocol | {"readerFeatures": features, "writerFeatures": features}}, {"metaData": metadata}]


def add(path, partition=None, stats=None, vector=None, size=10, **more):
    action = {"path": path, "partitionValues": partition or {}, "size": size, "modificationTime": 7, "dataChange": True}
    text = stats if stats is None or isinstance(stats, str) else json.dumps(stats)
    return {"add": action | {"stats": text, "deletionVector": vector} | more}


def remove(path, vector=None):
    return {"remove": {"path": path, "dataChange": True, "deletionVector": vector}}


def z85(data):
    words = struct.unpack(f">{(len(data) + 3) // 4}I", data + bytes(-len(data) % 4))
    return "".join(_Z85[word // 85**power % 85] for word in words for power in range(4, -1, -1))


def bitmap(positions):
    highs = sorted({position >> 32 for position in positions})
    buckets = [BitMap(p & 0xFFFFFFFF for p in positions if p >> 32 == high).serialize() for high in highs]
    body = b"".join(struct.pack("<I", high) + bucket for high, bucket in zip(highs, buckets, strict=True))
    return struct.pack("<IQ", 1681511377, len(highs)) + body


def inline_vector(positions):
    data = bitmap(positions)
    return {"storageType": "i", "pathOrInlineDv": z85(data), "sizeInBytes": len(data), "cardinality": len(positions)}


class Log:
    def __init__(self, root):
        self.root, self.folder, self.location = root, root / "_delta_log", str(root)
        self.folder.mkdir(parents=True)
        self.version = -1

    def file(self, version, suffix="json"):
        return self.folder / f"{version:020d}.{suffix}"

    def commit(self, *actions):
        self.version += 1
        return self.write(self.file(self.version), [{"commitInfo": {}}, *actions])

    def write(self, path, actions, parsed_stats=None):
        path.parent.mkdir(exist_ok=True)
        if path.suffix == ".json":
            path.write_text("".join(json.dumps(action) + "\n" for action in actions))
        else:
            shapes = _OTHER_ACTIONS | {"add": _ADD | ({"stats_parsed": parsed_stats} if parsed_stats else {})}
            schema = pa.schema({name: pa.struct(shape) for name, shape in shapes.items()})
            pq.write_table(pa.Table.from_pylist(actions, schema), path)
        return path

    def point(self, version, **more):
        (self.folder / "_last_checkpoint").write_text(json.dumps({"version": version, "size": 1} | more))

    def data(self, name, rows, **fields):
        """Writes a data file, and returns its add action."""
        table = pa.table(rows)
        pq.write_table(table, self.root / name)
        return add(name, size=(self.root / name).stat().st_size, **{"stats": {"numRecords": len(table)}} | fields)

    def vectors(self, *position_sets, prefix=""):
        """Writes one file of deletion vectors, and returns it and their descriptors."""
        name = uuid.UUID(int=zlib.crc32(repr(position_sets).encode()) * 0x9E3779B97F4A7C15F39CC061)
        content, descriptors = b"\x01", []
        for positions in position_sets:
            data = bitmap(positions)
            place = {"storageType": "u", "pathOrInlineDv": prefix + z85(name.bytes), "offset": len(content)}
            descriptors.append(place | {"sizeInBytes": len(data), "cardinality": len(positions)})
            content += struct.pack(">I", len(data)) + data + struct.pack(">I", zlib.crc32(data))
        path = self.root / prefix / f"deletion_vector_{name}.bin"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        return path, *descriptors


def paths(snapshot, predicate=ALWAYS):
    return sorted(path for files in snapshot.select(predicate).groups for path in files.paths.to_pylist())


def names(snapshot, predicate=ALWAYS):
    return sorted(path.rpartition("/")[2] for path in paths(snapshot, predicate))


def deleted(snapshot):
    """Each file's name, and the positions deleted from it."""
    return {
        path.rpartition("/")[2]: list(files.deletes[path].positions()) if path in files.deletes else []
        for files in snapshot.select(ALWAYS).groups
        for path in files.paths.to_pylist()
    }


def field(snapshot, name):
    return next(field for field in snapshot.schema.fields if field.name == name)


def _numbered(name, type_, id_):
    return pa.field(name, type_, metadata={"PARQUET:field_id": str(id_)})


def mapped_by_id(log):
    """Two files that give the same ids other names, and a dropped column the name of a live one."""
    points = {"type": "array", "elementType": struct_of(column("x", "long", "col-x", 3))}
    files = []
    for name, first, inner in (("old", _numbered("col-a", pa.int64(), 9), "was-x"), ("new", None, "col-x")):
        element = pa.struct([_numbered(inner, pa.int64(), 3)])
        schema = pa.schema([first or _numbered("col-a", pa.int64(), 1), _numbered(name, pa.list_(element), 2)])
        files.append(log.data(name, pa.table([[5], [[{inner: len(files)}]]], schema=schema)))
    log.commit(*header(column("a", "long", "col-a", 1), column("points", points, "col-p", 2), mapping="id"), *files)
