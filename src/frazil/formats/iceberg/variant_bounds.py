"""The specification's "Bounds for Variant": an object whose keys are normalized JSON paths."""

import math
import re
import struct
from fractions import Fraction

from frazil.errors import Error
from frazil.formats.predicate import Value
from frazil.formats.pruning import PathBound
from frazil.sql.library.variant.encoding import Scalar, Tag, decode
from frazil.sql.types import Kind

# Writers differ in how they escape a name, so only paths that need no escape are used.
_STEP = re.compile(rb"\['([^'\\]*)'\]")
_PATH = re.compile(rb"\$(?:" + _STEP.pattern + rb")*")
_COUNTED = dict.fromkeys((Tag.INT8, Tag.INT16, Tag.INT32, Tag.INT64), Kind.DECIMAL) | {
    Tag.DATE: Kind.DATE,
    Tag.TIME: Kind.TIME,
    Tag.TIMESTAMP: Kind.TIMESTAMP,
    Tag.TIMESTAMPTZ: Kind.TIMESTAMPTZ,
    Tag.TIMESTAMP_NS: Kind.TIMESTAMP_NS,
    Tag.TIMESTAMPTZ_NS: Kind.TIMESTAMPTZ_NS,
}


def bounds_by_path(encoded: bytes) -> dict[tuple[bytes, ...], PathBound]:
    """Bounds are optional, so whatever can't be read is left out."""
    try:
        members = decode(encoded)
    except (ValueError, IndexError, Error):
        return {}
    return {
        tuple(_STEP.findall(path)): PathBound(*found)
        for path, node in (members.items() if isinstance(members, dict) else ())
        if isinstance(node, Scalar) and _PATH.fullmatch(path) and (found := _bound(node))
    }


def _bound(scalar: Scalar) -> tuple[Kind, Value] | None:
    tag, data = scalar
    if tag in _COUNTED:
        return _COUNTED[tag], int.from_bytes(data, "little", signed=True)
    if tag in (Tag.DECIMAL4, Tag.DECIMAL8, Tag.DECIMAL16):
        return Kind.DECIMAL, Fraction(int.from_bytes(data[1:], "little", signed=True), 10 ** data[0])
    if tag in (Tag.FLOAT, Tag.DOUBLE):
        [number] = struct.unpack("<f" if tag is Tag.FLOAT else "<d", data)
        return None if math.isnan(number) else (Kind.DOUBLE, number)
    if tag in (Tag.TRUE, Tag.FALSE):
        return Kind.BOOLEAN, int(tag is Tag.TRUE)
    return (Kind.STRING, data) if tag is Tag.STRING else None
