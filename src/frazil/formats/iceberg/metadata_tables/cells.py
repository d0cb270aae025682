"""Stored values as Arrow takes them from Python, and as Java spells them in partition summaries."""

import base64
import struct
import uuid
from decimal import Decimal
from typing import Any

import numpy as np

from frazil.formats.iceberg.transforms import Transform
from frazil.sql.types import TICKS_PER_DAY, Kind, Primitive, Type, kind_of

_TIME_UNITS = {"year": "Y", "month": "M", "day": "D", "hour": "h"}


def partition_cell(stored: Any, type_: Type) -> Any:
    """From a value as the Avro decoder gives it."""
    if stored is None or not isinstance(type_, Primitive):
        return None
    if type_.kind is Kind.DECIMAL:
        return Decimal(f"{stored}e-{type_.scale}")
    if type_.kind is Kind.UUID and isinstance(stored, str):
        return uuid.UUID(stored).bytes
    return str(stored) if type_.kind is Kind.STRING else stored


def bound_cell(encoded: bytes | None, type_: Type) -> Any:
    """From the binary form. A bound that was written before its column was promoted has the old type's length."""
    kind = kind_of(type_)
    if encoded is None or kind in (None, Kind.UNKNOWN):
        return None
    if kind is Kind.STRING:
        return encoded.decode(errors="replace")
    if kind in (Kind.BINARY, Kind.FIXED, Kind.UUID, Kind.GEOMETRY, Kind.GEOGRAPHY):
        return encoded
    if kind is Kind.DECIMAL:
        return partition_cell(int.from_bytes(encoded, signed=True), type_)
    if kind in (Kind.FLOAT, Kind.DOUBLE):
        return struct.unpack("<f" if len(encoded) == 4 else "<d", encoded)[0]
    number = int.from_bytes(encoded, "little", signed=True)
    if kind in TICKS_PER_DAY and len(encoded) == 4:
        return number * TICKS_PER_DAY[kind]
    return bool(number) if kind is Kind.BOOLEAN else number


def summary_text(encoded: bytes | None, transform: Transform, source: Primitive) -> str:
    type_ = transform.result_type(source)
    value, kind = bound_cell(encoded, type_), type_.kind
    if value is None:
        return "null"
    if unit := _TIME_UNITS.get("day" if kind is Kind.DATE else transform.name):
        return str(np.array(value, f"datetime64[{unit}]")).replace("T", "-")
    if kind in TICKS_PER_DAY:
        text = str(np.array(value, "datetime64[ns]" if kind.endswith("_ns") else "datetime64[us]"))
        return text.rstrip("0").rstrip(".") + ("+00:00" if "tz" in kind else "")
    if kind is Kind.TIME:
        text = str(np.datetime64(value, "us")).partition("T")[2]
        return text[:8].removesuffix(":00") if text.endswith(".000000") else text.removesuffix("000")
    if isinstance(value, bytes):
        return str(uuid.UUID(bytes=value)) if kind is Kind.UUID else base64.b64encode(value).decode()
    if kind is Kind.DECIMAL:
        return f"{value:f}"
    return str(value).lower() if kind is Kind.BOOLEAN else str(np.float32(value) if kind is Kind.FLOAT else value)
