"""Parameter values in PostgreSQL's binary format."""

from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

from frazil.errors import Error, State, unsupported
from frazil.server.pgwire.binary import NUMERIC_NEGATIVE
from frazil.server.pgwire.requests import Fields, utf8
from frazil.sql.types import Kind

_EPOCH = datetime(2000, 1, 1)
_DAY = 86_400 * 10**6
_NOT_FINITE = {0xC000: "NaN", 0xD000: "Infinity", 0xF000: "-Infinity"}

_invalid = partial(Error, State.INVALID_BINARY_REPRESENTATION)


def binary_value(data: bytes, kind: Kind) -> Any:
    if kind not in _READERS:
        return data if kind is Kind.BINARY else utf8(data)
    fields = Fields(data, lambda fault: _invalid(f"incorrect binary data for type {kind}: {fault}"))
    try:
        value = _READERS[kind](fields)
    except OverflowError:
        hint = "Send years before 1 or after 9999 as text."
        raise Error(State.DATETIME_FIELD_OVERFLOW, f"binary {kind} parameter is out of range", hint) from None
    fields.finish()
    return value


def binary_array(data: bytes, element_oid: int) -> list[bytes | None]:
    fields = Fields(data, _invalid)
    dimensions, _, oid = fields.unpack("IiI")
    if oid != element_oid:
        raise Error(State.DATATYPE_MISMATCH, f"binary array has elements of type {oid} instead of {element_oid}")
    length, lower_bound = fields.unpack("Ii") if dimensions else (0, 1)
    if dimensions > 1 or lower_bound != 1:
        raise unsupported("an array parameter with explicit bounds or more than one dimension")
    items = [fields.value() for _ in range(length)]
    fields.finish()
    return items


def _numeric(fields: Fields) -> Decimal:
    count, weight, sign, scale = fields.unpack("HhHH")
    groups = fields.unpack(f"{count}H")
    if sign in _NOT_FINITE:
        return Decimal(_NOT_FINITE[sign])
    if sign not in (0, NUMERIC_NEGATIVE) or any(group > 9999 for group in groups):
        raise _invalid("invalid sign or digit in a binary numeric")
    # By string, because Decimal arithmetic rounds to 28 digits.
    width = max(0, (weight + 1) * 4 + scale)
    digits = "".join(f"{group:04}" for group in groups).ljust(width, "0")[:width]
    return Decimal(f"{'-' if sign else ''}0{digits}e-{scale}")


def _infinity(value: int, bits: int) -> str | None:
    return {2 ** (bits - 1) - 1: "infinity", -(2 ** (bits - 1)): "-infinity"}.get(value)


def _date(fields: Fields) -> date | str:
    days = fields.integer("i")
    return _infinity(days, 32) or _EPOCH.date() + timedelta(days)


def _timestamp(epoch: datetime, fields: Fields) -> datetime | str:
    micros = fields.integer("q")
    return _infinity(micros, 64) or epoch + timedelta(microseconds=micros)


def _time(fields: Fields) -> Any:
    micros = fields.integer("q")
    if not 0 <= micros <= _DAY:
        raise Error(State.DATETIME_FIELD_OVERFLOW, "time out of range")
    return "24:00:00" if micros == _DAY else (_EPOCH + timedelta(microseconds=micros)).time()


def _interval(fields: Fields) -> str:
    """A timedelta has no months, and would turn 24 hours into a day."""
    micros, days, months = fields.unpack("qii")
    return f"{months} months {days} days {micros} microseconds"


_READERS: dict[Kind, Callable[[Fields], Any]] = {
    Kind.BOOLEAN: lambda fields: fields.unpack("?")[0],
    Kind.SMALLINT: lambda fields: fields.integer("h"),
    Kind.INT: lambda fields: fields.integer("i"),
    Kind.LONG: lambda fields: fields.integer("q"),
    Kind.FLOAT: lambda fields: fields.unpack("f")[0],
    Kind.DOUBLE: lambda fields: fields.unpack("d")[0],
    Kind.DECIMAL: _numeric,
    Kind.DATE: _date,
    Kind.TIME: _time,
    Kind.TIMESTAMP: partial(_timestamp, _EPOCH),
    Kind.TIMESTAMPTZ: partial(_timestamp, _EPOCH.replace(tzinfo=UTC)),
    Kind.INTERVAL: _interval,
    Kind.UUID: lambda fields: UUID(bytes=fields.take(16)),
}
