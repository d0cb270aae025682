"""Opens a data file for DuckDB: only if it is what its table says, and only in a form that DuckDB reads right."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from frazil.errors import Error, State, corrupt
from frazil.formats.parquet.checksums import PageChecks, has_checksums
from frazil.formats.parquet.convert import convert, has_legacy_nesting, needs_conversion
from frazil.formats.parquet.footer import arrow_schema, has_field_ids, parse_footer
from frazil.storage.backend import Reader
from frazil.storage.store import Storage

_BYTES_PER_FILE, _BYTES_PER_CHUNK = 512, 128


@dataclass(frozen=True, slots=True)
class DataFile:
    """What the table says of a file, and what the scan wants of it."""

    location: str
    size: int
    stamp: int
    rows: int
    by_id: bool
    reads_collections: bool


@dataclass(frozen=True, slots=True)
class _Facts:
    rows: int
    has_ids: bool
    needs_conversion: bool
    legacy_nesting: bool
    pages: PageChecks | None


class _Verified:
    def __init__(self, reader: Reader, pages: PageChecks) -> None:
        self._reader, self._pages = reader, pages
        self.size, self.version = reader.size, reader.version

    def read(self, offset: int, length: int) -> bytes:
        data = self._reader.read(offset, length)
        self._pages.verify(self._reader, offset, data)
        return data

    def close(self) -> None:
        self._reader.close()


def open_checked(storage: Storage, file: DataFile) -> Reader:
    """Recorded sizes are often wrong in tables that were copied or edited, so it is the rows that are compared."""
    location = file.location
    with ExitStack() as unless_returned:
        reader = storage.open(location, file.size, file.stamp)
        unless_returned.callback(reader.close)
        facts = storage.memo.get(("parquet facts", location, reader.version), partial(_inspect, reader, location))
        if file.rows >= 0 and facts.rows != file.rows:
            raise corrupt(location, f"it has {facts.rows} rows, but its table says {file.rows}")
        if file.by_id and not facts.has_ids:
            # DuckDB would read every column as NULL.
            raise Error(State.DATA_CORRUPTED, f'file "{location}" has no field ids, and its table has no name mapping')
        if facts.needs_conversion or (facts.legacy_nesting and file.reads_collections and not file.by_id):
            return storage.open_derived(f"converted\n{location}\n{reader.version}", partial(convert, reader, location))
        unless_returned.pop_all()
        return _Verified(reader, facts.pages) if facts.pages else reader


def _inspect(reader: Reader, location: str) -> tuple[_Facts, int]:
    footer = parse_footer(reader, location)
    schema = arrow_schema(footer, location)
    try:
        pages = PageChecks(footer, location) if has_checksums(reader) else None
        conversions = needs_conversion(footer), has_legacy_nesting(footer, schema)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise corrupt(location, str(error).strip()) from None
    facts = _Facts(footer.num_rows, has_field_ids(schema), *conversions, pages)
    return facts, _BYTES_PER_FILE + _BYTES_PER_CHUNK * len(pages or ())
