"""Finds what the columns are called in each file of a table that maps them by id.

The executor can't match by id itself, because Delta files give list elements and map parts no ids. Nor will the
physical names do: a table converted from Iceberg has files with the same ids under other names.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from frazil.errors import corrupt
from frazil.formats.delta.schema import Schema
from frazil.formats.parquet.footer import arrow_schema, field_id, parse_footer
from frazil.formats.snapshot import Files, Layout
from frazil.sql.types import StructType, Type, children
from frazil.storage.store import Storage

_Names = frozenset[tuple[int, str]]  # (Parquet field id, name)


class IdLayouts:
    """Reads the footer of a file when a query first selects it."""

    def __init__(self, storage: Storage, schema: Schema, files: Files) -> None:
        self._storage, self._schema, self._files = storage, schema, files
        self._layouts: dict[int, Layout] = {}  # by the index of the first file that was seen to have it
        self._codes = np.full(len(files), -1)
        self._code_of: dict[_Names, int] = {}

    def groups(self, indices: NDArray[np.intp]) -> list[Files]:
        unseen = indices[self._codes[indices] < 0].tolist()
        if unseen:
            near = self._files.paths[unseen[0]].as_py()
            self._codes[unseen] = self._storage.each(self._code, unseen, near)
        codes = self._codes[indices]
        return [self._with_layout(indices[codes == code], code) for code in np.unique(codes).tolist()]

    def _with_layout(self, indices: NDArray[np.intp], code: int) -> Files:
        return replace(self._files.take(indices), layout=self._layouts[code])

    def _code(self, index: int) -> int:
        files = self._files
        names = _names(self._storage, files.paths[index].as_py(), int(files.sizes[index]), int(files.stamps[index]))
        if names not in self._code_of:
            self._layouts[index] = tuple(self._pairs(self._schema.type, dict(names)))
            self._code_of.setdefault(names, index)
        return self._code_of[names]

    def _pairs(self, type_: Type, names: dict[int, str]) -> Iterator[tuple[int, str]]:
        for field in children(type_):
            name = names.get(self._schema.column_ids[field.id]) if isinstance(type_, StructType) else field.name
            if name is not None:
                yield field.id, name
                yield from self._pairs(field.type, names)


def _names(storage: Storage, location: str, size: int, stamp: int) -> _Names:
    def load() -> tuple[_Names, int]:
        with closing(storage.open(location, size, stamp)) as reader:
            columns = arrow_schema(parse_footer(reader, location), location)
        names = frozenset(_numbered(list(columns)))
        if not names:
            raise corrupt(location, "it has no field ids, but its table maps columns by id")
        # Most files of a table agree, so they share one copy.
        return storage.memo.get(("delta field names", names), lambda: (names, 200 * len(names))), 400

    return storage.memo.get(("delta field names", location, size, stamp), load)


def _numbered(fields: list[pa.Field]) -> Iterator[tuple[int, str]]:
    for field in fields:
        if (number := field_id(field)) is not None:
            yield number, field.name
        yield from _numbered([field.type.field(index) for index in range(field.type.num_fields)])
