"""GEOS reads collections by recursion, and would run out of stack."""

import re
import struct
from contextlib import suppress
from itertools import accumulate

from frazil.errors import Error, State
from frazil.sql.library.json.documents import MAX_DEPTH, check_depth

_SURELY_SHALLOW = 4096  # bytes or characters
_HAS_Z, _HAS_M, _HAS_SRID = 1 << 31, 1 << 30, 1 << 29  # PostGIS's flags
_POINT, _LINE, _POLYGON, _ARC = 1, 2, 3, 8


def check_nesting(source: str | bytes) -> None:
    if len(source) <= _SURELY_SHALLOW:
        return
    if isinstance(source, str) and source.lstrip().startswith("{"):
        check_depth(source)
        return
    if isinstance(source, str) and not source.startswith("0"):
        if max(accumulate(1 if mark == "(" else -1 for mark in re.findall("[()]", source)), default=0) > MAX_DEPTH:
            raise _too_deep()
        return
    # GEOS says what else is wrong with it.
    with suppress(struct.error, IndexError):
        _walk(source if isinstance(source, bytes) else bytes.fromhex(re.findall("^(?:[0-9a-fA-F]{2})*", source)[0]))


def _too_deep() -> Error:
    return Error(State.STATEMENT_TOO_COMPLEX, f"a shape is nested more than {MAX_DEPTH} deep")


def _walk(wkb: bytes) -> None:
    at, unread, word = 0, [1], "<I"
    while unread:
        if not unread[-1]:
            unread.pop()
            continue
        if len(unread) > MAX_DEPTH:
            raise _too_deep()
        unread[-1] -= 1
        word = {0: ">I", 1: "<I"}.get(wkb[at], word)
        [code] = struct.unpack_from(word, wkb, at + 1)
        at += 9 if code & _HAS_SRID else 5
        dimensions, kind = divmod(code & 0xFFFF, 1000)
        width = 16 + 8 * bool(code & _HAS_Z or dimensions in (1, 3)) + 8 * bool(code & _HAS_M or dimensions in (2, 3))
        if kind == _POINT:
            at += width
            continue
        [count], at = struct.unpack_from(word, wkb, at), at + 4
        if kind in (_LINE, _ARC):
            at += count * width
        elif kind == _POLYGON:
            for _ in range(count):
                at += 4 + struct.unpack_from(word, wkb, at)[0] * width
        else:
            unread.append(count)
