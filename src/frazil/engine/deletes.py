"""Resolves every kind of delete to row positions, so that a scan needs nothing but a mask."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from msgspec.structs import replace
from pyroaring import BitMap64

from frazil.engine.control import Control
from frazil.engine.engine import Engine
from frazil.engine.plan import ParquetSource, Plan, Scan
from frazil.engine.scan_sql import ROW_NUMBER, stored_name
from frazil.engine.sources import split_source
from frazil.formats.positions import as_bitmap
from frazil.formats.snapshot import EqualityDelete, Files
from frazil.sql.types import FLOATS, Field, StructType, kind_of
from frazil.storage.store import Storage


def deleted_positions(
    files: Files, source: ParquetSource, storage: Storage, engine: Engine, control: Control
) -> dict[str, BitMap64]:
    """By path, for those files of `source` that have lost any rows."""
    if not files.deletes:
        return {}
    affected = [(index, files.deletes[path]) for index, path in enumerate(source.paths) if path in files.deletes]

    def read(index: int) -> BitMap64:
        control.check()
        positions = files.deletes[source.paths[index]].positions
        return positions() if positions else BitMap64()

    indices = [index for index, _ in affected]
    deleted = dict(zip(indices, storage.each(read, indices, near=source.paths[0]), strict=True))
    unresolved: dict[tuple[str, ...], list[int]] = {}
    for index, deletes in affected:
        if deletes.equalities:
            known = storage.memo.peek(_key(source, index, deletes.equalities))
            if known is None:
                unresolved.setdefault(tuple(file.path for file in deletes.equalities), []).append(index)
            else:
                deleted[index] = deleted[index] | known
    for alike in unresolved.values():
        equalities = files.deletes[source.paths[alike[0]]].equalities
        parts = split_source(source.take(alike), storage)
        found = (positions for part in parts for positions in _matching(part, equalities, engine, control))
        for index, positions in zip(alike, found, strict=True):
            storage.memo.put(_key(source, index, equalities), positions, 512 + 2 * len(positions))
            deleted[index] = deleted[index] | positions
    return {source.paths[index]: positions for index, positions in deleted.items() if positions}


def _key(source: ParquetSource, index: int, equalities: Sequence[EqualityDelete]) -> tuple[object, ...]:
    file = source.paths[index], source.sizes[index], source.stamps[index], source.layout
    return "equality deletes", *file, *(delete.path for delete in equalities)


def _matching(
    data: ParquetSource, equalities: Sequence[EqualityDelete], engine: Engine, control: Control
) -> list[BitMap64]:
    """For each data file, the rows whose key is in one of the delete files."""
    by_key: dict[tuple[int, ...], list[EqualityDelete]] = {}
    for delete in equalities:
        by_key.setdefault(tuple(path[-1].id for path in delete.key), []).append(delete)
    found = [np.empty(0, np.int64)]
    for deletes in by_key.values():
        with engine.running(_semi_join(data, deletes, deletes[0].key), control) as run:
            found += (batch.column(0).to_numpy() for batch in run.batches())
    rows = np.sort(np.concatenate(found))
    starts = list(accumulate(data.rows[:-1], initial=0))
    runs = np.split(rows, np.searchsorted(rows, starts[1:]))
    return [as_bitmap(run - start) for run, start in zip(runs, starts, strict=True)]


def _semi_join(data: ParquetSource, deletes: Sequence[EqualityDelete], key: Sequence[tuple[Field, ...]]) -> Plan:
    fields = _narrowed(key)
    names = tuple(map(stored_name, fields))
    columns = [d.path for d in deletes], [d.size for d in deletes], [0] * len(deletes), [d.rows for d in deletes]
    compared = (template for path in key for template in _compared(path))
    equal = " AND ".join(f"{c.format('data')} IS NOT DISTINCT FROM {c.format('keys')}" for c in compared)
    pieces = (
        f"SELECT data.{ROW_NUMBER} FROM (",
        Scan(fields, names, (data,), ROW_NUMBER),
        ") AS data SEMI JOIN (",
        Scan(fields, names, (ParquetSource(*columns),)),
        f") AS keys ON {equal}",
    )
    return Plan(pieces, (ROW_NUMBER,))


def _narrowed(paths: Sequence[tuple[Field, ...]]) -> tuple[Field, ...]:
    """The fields where the paths begin, named by id, and with nothing in their structs but the rest of the paths."""
    fields = []
    for field in {path[0].id: path[0] for path in paths}.values():
        inner = [path[1:] for path in paths if path[0].id == field.id and path[1:]]
        type_ = StructType(_narrowed(inner)) if inner else field.type
        fields.append(replace(field, name=stored_name(field), type=type_))
    return tuple(fields)


def _compared(path: tuple[Field, ...]) -> list[str]:
    """Expressions on the table `{0}`. As in Java, NaN equals NaN, but -0.0 is not 0.0."""
    value = ".".join(["{0}", *map(stored_name, path)])
    return [value, f"({value} = 0 AND signbit({value}))"] if kind_of(path[-1].type) in FLOATS else [value]
