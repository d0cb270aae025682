"""Arrow values as the Python objects that a PostgreSQL driver would give."""

import datetime
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from frazil.errors import Error, State
from frazil.sql.types import Column, Kind, ListType, MapType, StructType, Type, kind_of, walk

_DAYS_PER_MONTH = 30
_CONVERTED = (Kind.UUID, Kind.INTERVAL)


def python_rows(batch: pa.RecordBatch, columns: Sequence[Column]) -> Iterator[tuple[Any, ...]]:
    return zip(
        *(_python_values(values, column) for values, column in zip(batch.columns, columns, strict=True)), strict=True
    )


def _python_values(values: pa.Array, column: Column) -> list[Any]:
    types = (column.type, *(field.type for field in walk(column.type)))
    try:
        found: list[Any] = values.to_pylist()
        if any(kind_of(type_) in _CONVERTED or isinstance(type_, MapType) for type_ in types):
            return [_convert(value, column.type) for value in found]
        return found
    except (OverflowError, ValueError) as error:
        message = f'a value in column "{column.name}" has no Python form: {error}'
        raise Error(State.DATETIME_FIELD_OVERFLOW, message, "Use to_arrow(), or cast it to text.") from None


def _convert(value: Any, type_: Type) -> Any:
    if value is None:
        return None
    match type_:
        case StructType(fields):
            return {f.name: _convert(part, f.type) for f, part in zip(fields, value.values(), strict=True)}
        case ListType(element):
            return [_convert(item, element.type) for item in value]
        case MapType(key, item):
            pairs = [(_convert(k, key.type), _convert(v, item.type)) for k, v in value]
            return dict(pairs) if kind_of(key.type) else pairs  # nested keys can't be hashed
    if type_.kind is Kind.INTERVAL:
        return datetime.timedelta(value.months * _DAYS_PER_MONTH + value.days, microseconds=value.nanoseconds // 1000)
    return uuid.UUID(value) if type_.kind is Kind.UUID else value
