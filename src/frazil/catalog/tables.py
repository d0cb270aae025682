"""From a table's record to a snapshot of it."""

from dataclasses import dataclass
from pathlib import Path

from frazil.catalog.records import TableRecord
from frazil.catalog.transaction import Transaction
from frazil.errors import Error, State
from frazil.formats.delta.table import is_delta, open_delta
from frazil.formats.iceberg.locate import METADATA_SUFFIXES, current_metadata, is_iceberg
from frazil.formats.iceberg.table import open_iceberg
from frazil.formats.parquet.folder import open_parquet
from frazil.formats.snapshot import Snapshot
from frazil.storage import locations
from frazil.storage.store import Storage

_METADATA_FILES = (*METADATA_SUFFIXES, ".json")


@dataclass(frozen=True, slots=True)
class Tables:
    storage: Storage
    root: Path  # the lake's folder

    def location_of(self, record: TableRecord) -> str:
        is_relative = locations.is_local(record.location) and not record.location.startswith("/")
        return f"{self.root}/{record.location}" if is_relative else record.location

    def portable(self, location: str) -> str:
        """As it is kept in a record, so that the lake's folder can be moved."""
        return location.removeprefix(f"{self.root}/")

    def recognize(self, typed: str) -> TableRecord:
        """A record for data that something else wrote."""
        location = locations.from_user(typed)
        if location.endswith(_METADATA_FILES):
            return TableRecord(format="iceberg", location=self.portable(location))
        if locations.name(location) in ("metadata", "_delta_log") and not self._format_of(location):
            parent = locations.parent(location)
            location = parent if self._format_of(parent) else location
        found = self._format_of(location)
        if not found and not self.storage.stat(location) and not self.storage.walk(location):
            hint = "Give an Iceberg metadata file or folder, a Delta folder, or Parquet files."
            raise Error(State.UNDEFINED_FILE, f'there is no table at "{location}"', hint)
        if not found and not self.storage.stat(location):
            self._refuse_part_of_a_table(location)
        return found or TableRecord(format="parquet", location=self.portable(location))

    def _refuse_part_of_a_table(self, folder: str) -> None:
        """Read as plain Parquet, a table's files would bring back its deleted rows."""
        if any(entry.location.endswith(".avro") for entry in self.storage.list(f"{folder}/metadata")):
            raise Error(State.UNDEFINED_FILE, f'there is no Iceberg metadata file in "{folder}/metadata"')
        table = folder
        while (name := locations.name(table)) == "data" or "=" in name:
            table = locations.parent(table)
        try:
            is_part = table != folder and self._format_of(table)
        except Error:  # the credentials may reach no higher
            return
        if is_part:
            raise Error(State.WRONG_OBJECT_TYPE, f'"{folder}" is part of a table', f'Register "{table}" instead.')

    def _format_of(self, folder: str) -> TableRecord | None:
        # Delta first: UniForm tables have both, and their Iceberg metadata may lag.
        if is_delta(self.storage, folder):
            return TableRecord(format="delta", location=self.portable(folder))
        if is_iceberg(self.storage, folder):
            return TableRecord(format="iceberg", location=self.portable(folder))
        return None

    def open(self, key: str, record: TableRecord, transaction: Transaction, notices: list[str]) -> Snapshot:
        location = self.location_of(record)
        pinned = transaction.followed.get(key)
        if record.format == "parquet":
            return open_parquet(self.storage, location)
        if record.format == "delta":
            snapshot = open_delta(self.storage, location, None if pinned is None else int(pinned))
            transaction.followed[key] = snapshot.id or 0
            return snapshot
        if location.endswith(_METADATA_FILES):
            return open_iceberg(
                self.storage, location, [append.manifest for append in transaction.appends.get(key, ())]
            )
        if pinned is None:
            pinned, notice = current_metadata(self.storage, location)
            transaction.followed[key] = pinned
            notices += [notice] if notice else []
        return open_iceberg(self.storage, str(pinned))
