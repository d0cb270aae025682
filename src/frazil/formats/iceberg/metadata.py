"""A table metadata file, and where the files that it names really are."""

import gzip
import re
import uuid
import zlib
from dataclasses import dataclass
from typing import Any

import msgspec

from frazil.errors import corrupt, unsupported
from frazil.formats.iceberg.schema import parse_struct
from frazil.formats.iceberg.transforms import PartitionField, Transform
from frazil.sql.names import display_name
from frazil.sql.types import Field, Primitive, StructType, walk
from frazil.storage import locations
from frazil.storage.store import Storage

Spec = tuple[PartitionField, ...]

FIRST_PARTITION_FIELD_ID = 1000
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_DECODED_BYTES_PER_BYTE = 8


@dataclass(frozen=True, slots=True)
class Relocation:
    """A table records absolute paths. Once it is moved, those under its recorded root lie under its actual one."""

    recorded: str
    actual: str

    def resolve(self, path: str) -> str:
        path = locations.canonical(path)
        if self.recorded != self.actual and locations.is_under(path, self.recorded):
            return self.actual + path[len(self.recorded) :]
        return path


class Metadata:
    def __init__(self, location: str, json: dict[str, Any]) -> None:
        self.location = location
        self.json = json
        self.format_version: int = json["format-version"]
        if self.format_version not in (1, 2, 3):
            raise unsupported(f'Iceberg format version {self.format_version} of "{location}"')
        self.root: str = json["location"].rstrip("/")
        self.properties: dict[str, str] = json.get("properties") or {}
        self.relocation = self._relocation()
        self.schema = self._current_schema()
        self.specs = {spec["spec-id"]: _parse_spec(spec["fields"]) for spec in json.get("partition-specs") or ()}
        self.specs = self.specs or {0: _parse_spec(json["partition-spec"])}
        self.spec_id: int = json.get("default-spec-id", 0)
        self.spec = self.specs[self.spec_id]
        self.snapshot = self._current_snapshot()

    def field_ever(self, field_id: int) -> Field | None:
        """A top-level column as it is now or, if it was dropped, as it last was."""
        schemas = [self.schema, *map(parse_struct, reversed(self.json.get("schemas") or ()))]
        return next((field for schema in schemas for field in schema.fields if field.id == field_id), None)

    def partitioning(self) -> list[str]:
        names = {field.id: display_name(field.name) for field in walk(self.schema)}
        live = (field for field in self.spec if field.transform.name != "void")
        return [field.transform.call(names.get(field.source_id, field.name)) for field in live]

    def partition_types(self) -> list[tuple[PartitionField, Primitive]]:
        """The fields of the current spec, each with the type of its values."""
        sources = {field.id: field.type for field in walk(self.schema) if isinstance(field.type, Primitive)}
        return [(part, part.transform.result_type(sources[part.source_id])) for part in self.spec]

    def _relocation(self) -> Relocation:
        recorded = locations.canonical(self.root)
        folder = locations.parent(self.location)
        own_folder = locations.canonical(self.properties.get("write.metadata.path", "")).rstrip("/")
        movable = locations.name(folder) == "metadata" and folder != own_folder
        return Relocation(recorded, locations.parent(folder) if movable else recorded)

    def _current_schema(self) -> StructType:
        if "current-schema-id" not in self.json or not self.json.get("schemas"):
            return parse_struct(self.json["schema"])
        by_id = {schema["schema-id"]: schema for schema in self.json["schemas"]}
        return parse_struct(by_id[self.json["current-schema-id"]])

    def _current_snapshot(self) -> dict[str, Any] | None:
        current = self.json.get("current-snapshot-id")
        if current in (None, -1):
            current = (self.json.get("refs") or {}).get("main", {}).get("snapshot-id")
        if current in (None, -1):
            return None
        snapshot: dict[str, Any] = {snapshot["snapshot-id"]: snapshot for snapshot in self.json["snapshots"]}[current]
        if "manifest-list" not in snapshot and "manifests" not in snapshot:
            raise KeyError("manifest-list")
        if snapshot.get("key-id"):
            raise unsupported(f'the encryption of "{self.location}"')
        return snapshot


def _parse_spec(fields: list[dict[str, Any]]) -> Spec:
    def source(field: dict[str, Any]) -> int:
        return int(field["source-id"] if "source-id" in field else field["source-ids"][0])

    return tuple(
        PartitionField(f.get("field-id", id_), f["name"], source(f), Transform.parse(f["transform"]))
        for id_, f in enumerate(fields, FIRST_PARTITION_FIELD_ID)
    )


def load_metadata(storage: Storage, location: str) -> Metadata:
    def load() -> tuple[Metadata, int]:
        data = storage.read(location)
        try:
            if location.endswith((".gz.metadata.json", ".gz")):
                data = gzip.decompress(data)
            return Metadata(location, msgspec.json.decode(data)), len(data) * _DECODED_BYTES_PER_BYTE
        except KeyError as error:
            raise corrupt(location, f"the Iceberg metadata lacks {error}") from None
        except (msgspec.DecodeError, AttributeError, TypeError, ValueError, EOFError, OSError, zlib.error) as error:
            raise corrupt(location, error) from None

    # A name like v1.metadata.json comes back when a table is made anew. One with a UUID is not worth a request.
    unique = not locations.is_local(location) and _UUID.search(locations.name(location))
    return storage.memo.get(("iceberg metadata", location, None if unique else storage.stat(location)), load)


def write_metadata(storage: Storage, root: str, version: int, json: dict[str, Any], written: list[str]) -> Metadata:
    written.append(location := f"{root}/metadata/{version:05}-{uuid.uuid4()}.metadata.json")
    storage.write(location, msgspec.json.encode(json))
    return Metadata(location, json)
