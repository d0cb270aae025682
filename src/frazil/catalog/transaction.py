"""A transaction, as a plain value. A statement outside BEGIN and COMMIT has one of its own."""

from datetime import UTC, datetime

from msgspec import Struct, field

from frazil.catalog.store import Pointer
from frazil.formats.iceberg.append import Append


class Transaction(Struct):
    began: datetime = field(default_factory=lambda: datetime.now(UTC))
    read_only: bool = False
    failed: bool = False
    pins: dict[str, Pointer] = {}  # each pointer as it was first read
    followed: dict[str, str | int] = {}  # a table's key -> the metadata file or Delta version first read
    writes: dict[str, str | None] = {}  # conflict with any other change to their keys
    appends: dict[str, list[Append]] = {}  # by a table's key; made on top of whatever it holds at the commit
    namespaces_used: list[str] = []  # keys that must still exist at the commit
    files: list[str] = []  # written for this transaction alone, and deleted if it surely did not commit
