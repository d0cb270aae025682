"""Opens a data file only if it is what its table says it is."""

from frazil.errors import Error, State, corrupt
from frazil.formats.parquet.footer import field_ids, parse_footer
from frazil.storage.backend import Reader
from frazil.storage.store import Storage

_BYTES_PER_ENTRY = 512


def open_checked(storage: Storage, location: str, size: int, stamp: int, rows: int, by_id: bool) -> Reader:
    """Recorded sizes are often wrong in tables that were copied or edited, so it is the rows that are compared."""
    reader = storage.open(location, size, stamp)

    def inspect() -> tuple[tuple[int, bool], int]:
        footer = parse_footer(reader, location)
        return (footer.num_rows, bool(field_ids(footer))), _BYTES_PER_ENTRY

    try:
        actual_rows, has_ids = storage.memo.get(("parquet facts", location, reader.size, stamp), inspect)
        if rows >= 0 and actual_rows != rows:
            raise corrupt(location, f"it has {actual_rows} rows, but its table says {rows}")
        if by_id and not has_ids:
            # DuckDB would read every column as NULL.
            raise Error(State.DATA_CORRUPTED, f'file "{location}" has no field ids, and its table has no name mapping')
    except Error:
        reader.close()
        raise
    return reader
