"""Opens a data file for DuckDB: only if it is what its table says, and only in a form that DuckDB reads right."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from frazil.errors import Error, State, corrupt
from frazil.formats.parquet.checksums import PageChecks, has_checksums
from frazil.formats.parquet.convert import (
    has_legacy_nesting,
    needs_conversion,
    open_as_parquet,
    rewrite_parquet,
    rewritten,
)
from frazil.formats.parquet.footer import arrow_schema, has_field_ids, parse_footer
from frazil.formats.parquet.int96 import has_int96
from frazil.formats.parquet.variants import Spliced, annotated_footer, may_hold_variants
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
    variants: tuple[str, ...] = ()  # the names of groups that need marking as variants, unless `by_id`


@dataclass(frozen=True, slots=True)
class _Facts:
    rows: int
    has_ids: bool
    needs_conversion: bool
    legacy_nesting: bool
    has_int96: bool
    may_hold_variants: bool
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
        reader = open_as_parquet(storage, location, file.size, file.stamp)
        unless_returned.callback(reader.close)
        facts = _facts(storage, reader, location)
        if file.rows >= 0 and facts.rows != file.rows:
            raise corrupt(location, f"it has {facts.rows} rows, but its table says {file.rows}")
        if file.by_id and not facts.has_ids:
            # DuckDB would read every column as NULL.
            raise Error(State.DATA_CORRUPTED, f'file "{location}" has no field ids, and its table has no name mapping')
        if (
            facts.needs_conversion
            or (facts.legacy_nesting and file.reads_collections and not file.by_id)
            or (facts.has_int96 and storage.memo.peek(_distrust_key(location)))
        ):
            reader = rewritten(storage, reader, location, rewrite_parquet)
            unless_returned.callback(reader.close)
            facts = _facts(storage, reader, location)
        reader = _Verified(reader, facts.pages) if facts.pages else reader
        if facts.may_hold_variants and (file.by_id or file.variants):
            reader = _with_variants_marked(storage, reader, location, None if file.by_id else file.variants)
        unless_returned.pop_all()
        return reader


def _with_variants_marked(storage: Storage, reader: Reader, location: str, names: tuple[str, ...] | None) -> Reader:
    def load() -> tuple[tuple[int, bytes], int]:
        try:
            start, ending = annotated_footer(reader, names)
        except (LookupError, ValueError, AttributeError, TypeError) as error:
            raise corrupt(location, f"its schema is invalid: {error}") from None
        return (start, ending), _BYTES_PER_FILE + len(ending)

    start, ending = storage.memo.get(("variant footer", location, reader.version, names), load)
    return Spliced(reader, start, ending) if ending else reader


def distrust_int96(storage: Storage, locations: Iterable[str]) -> None:
    """From now on, those of the files that hold INT96 take the slow path. Only decoding it shows which need to."""
    for location in locations:
        storage.memo.put(_distrust_key(location), True, _BYTES_PER_FILE)


def _distrust_key(location: str) -> tuple[str, str]:
    return "wrapped INT96", location


def _facts(storage: Storage, reader: Reader, location: str) -> _Facts:
    return storage.memo.get(("parquet facts", location, reader.version), partial(_inspect, reader, location))


def _inspect(reader: Reader, location: str) -> tuple[_Facts, int]:
    footer = parse_footer(reader, location)
    schema = arrow_schema(footer, location)
    try:
        pages = PageChecks(footer, location) if has_checksums(reader) else None
        conversions = needs_conversion(footer), has_legacy_nesting(footer, schema), has_int96(footer)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise corrupt(location, str(error).strip()) from None
    facts = _Facts(footer.num_rows, has_field_ids(schema), *conversions, may_hold_variants(footer), pages)
    return facts, _BYTES_PER_FILE + _BYTES_PER_CHUNK * len(pages or ())
