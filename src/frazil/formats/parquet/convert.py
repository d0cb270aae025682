"""The slow path: a file that DuckDB would misread is rewritten once, in row order, by Arrow."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from frazil.errors import corrupt
from frazil.storage.backend import Reader

_BYTE_ARRAYS = ("BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY")
_BEFORE_UNSIGNED_STATISTICS = re.compile(r"parquet-mr( version 1\.\d\.|$)")


def needs_conversion(footer: pq.FileMetaData) -> bool:
    types = [footer.schema.column(index).physical_type for index in range(footer.num_columns)]
    # These writers ordered bytes as signed, and DuckDB skips row groups by the bounds that they got.
    if _BEFORE_UNSIGNED_STATISTICS.match(footer.created_by or "") and any(type_ in _BYTE_ARRAYS for type_ in types):
        return True
    groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
    fixed = (index for index, type_ in enumerate(types) if type_ == "FIXED_LEN_BYTE_ARRAY")
    return any("BYTE_STREAM_SPLIT" in group.column(index).encodings for index in fixed for group in groups)


def has_legacy_nesting(footer: pq.FileMetaData, schema: pa.Schema) -> bool:
    """DuckDB finds a list's elements by the name of the group around them, and reads NULL if it is unusual."""
    usual = (pattern for field in schema for pattern in _leaf_paths(field.type, re.escape(field.name)))
    actual = (footer.schema.column(index).path for index in range(footer.num_columns))
    return not all(map(re.fullmatch, usual, actual))


def _leaf_paths(type_: pa.DataType, path: str) -> Iterator[str]:
    type_ = getattr(type_, "storage_type", type_)
    if pa.types.is_map(type_):
        yield from _leaf_paths(type_.key_type, rf"{path}\.key_value\.key")
        yield from _leaf_paths(type_.item_type, rf"{path}\.key_value\.value")
    elif pa.types.is_struct(type_):
        for field in type_:
            yield from _leaf_paths(field.type, rf"{path}\.{re.escape(field.name)}")
    elif type_.num_fields:
        yield from _leaf_paths(type_.value_type, rf"{path}\.list\.(element|item)")
    else:
        yield path


class _Stream(io.RawIOBase):
    def __init__(self, reader: Reader) -> None:
        self._reader, self._position = reader, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._reader.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        data = self._reader.read(self._position, self._reader.size if size < 0 else size)
        self._position += len(data)
        return data


def convert(reader: Reader, location: str, target: Path) -> None:
    try:
        source = pq.ParquetFile(_Stream(reader), coerce_int96_timestamp_unit="us", page_checksum_verification=True)
        with (
            target.open("wb") as file,
            pq.ParquetWriter(file, source.schema_arrow, store_schema=False, write_page_checksum=True) as writer,
        ):
            for batch in source.iter_batches(use_threads=False):
                writer.write_batch(batch)
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise corrupt(location, str(error).strip()) from None
