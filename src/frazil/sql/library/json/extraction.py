"""`->`, `#>`, subscripts and their kin. A chain of them with constant steps reads the document once."""

import re
from collections.abc import Sequence
from functools import lru_cache

import msgspec

from frazil.errors import Error, State
from frazil.sql.bound import Constant, Expr, constant
from frazil.sql.library.arrays.dimensions import flattened
from frazil.sql.library.constructors import array_of
from frazil.sql.library.definitions import Call, builds
from frazil.sql.library.json.documents import check_escapes, checked, normalized
from frazil.sql.library.json.members import SPACE, unquoted
from frazil.sql.library.json.native import Source, Step, extracted, is_native
from frazil.sql.types import BOOLEAN, INT, JSON, JSONB, SMALLINT, STRING

_INTEGER = re.compile(r"\s*[+-]?0*\d{1,10}", re.ASCII)
_OBJECT, _ARRAY = msgspec.json.Decoder(dict[str, msgspec.Raw]), msgspec.json.Decoder(list[msgspec.Raw])


def place_of(key: str) -> int | None:
    """The array index that an element of a path stands for, if any."""
    return int(key) if len(key) < 100 and _INTEGER.fullmatch(key) and -(2**31) <= int(key) < 2**31 else None


@builds("""
    ->(json, text) -> json
    ->(json, int4) -> json
    #>(json, text[]) -> json
    ->(jsonb, text) -> jsonb
    ->(jsonb, int4) -> jsonb
    #>(jsonb, text[]) -> jsonb
    ->>(json, text) -> text
    ->>(json, int4) -> text
    #>>(json, text[]) -> text
    ->>(jsonb, text) -> text
    ->>(jsonb, int4) -> text
    #>>(jsonb, text[]) -> text
""")
def extract(call: Call, document: Expr, selector: Expr) -> Expr:
    is_jsonb, as_text = constant(document.type == JSONB, BOOLEAN), constant(call.result == STRING, BOOLEAN)
    steps = _constant_steps(selector)
    if steps is None or isinstance(document, Constant):
        return call.python(select, document, flattened(selector), is_jsonb, as_text)
    while document.name in ("->", "#>") and document.operands[0].type == document.type:
        if (earlier := _constant_steps(document.operands[1])) is None:
            break
        document, steps = document.operands[0], earlier + steps
    source = source_of(call, document)
    path = constant(msgspec.json.encode(steps).decode())

    def slow(text: Expr) -> Expr:
        return call.python(follow, text, path, is_jsonb, constant(source.is_normalized, BOOLEAN), as_text)

    return extracted(source, steps, call.result, slow) if is_native(steps) else slow(source.text)


def _constant_steps(selector: Expr) -> list[Step] | None:
    selector = flattened(selector)
    return _steps(selector.value) if isinstance(selector, Constant) and selector.value is not None else None


def _steps(selector: str | int | list[str | None]) -> list[Step] | None:
    if isinstance(selector, list):
        return None if None in selector else [Step(key, place_of(key)) for key in selector if key is not None]
    return [Step(selector, None) if isinstance(selector, str) else Step(None, selector)]


def source_of(call: Call, document: Expr) -> Source:
    """Looks through a cast from text, unless it is one that gives NULL for an error."""
    is_jsonb = document.type == JSONB
    text = document.operands[0] if document.name == "cast" else None
    if text and text.type in (STRING, JSON) and call.cast(text, document.type).sql == document.sql:
        return Source(text, is_jsonb, False)
    return Source(document, is_jsonb, is_jsonb)


def select(text: str, selector: str | int | list[str | None], is_jsonb: bool, as_text: bool) -> str | None:
    steps = _steps(selector)
    return None if steps is None else _result(_part(check_escapes(text), steps, is_jsonb), as_text)


def follow(text: str, path: str, is_jsonb: bool, is_normalized: bool, as_text: bool) -> str | None:
    part = _part(text if is_normalized else check_escapes(checked(text)), _decoded(path), is_jsonb)
    return _result(normalized(part) if part and is_jsonb and not is_normalized else part, as_text)


@lru_cache(256)
def _decoded(path: str) -> list[Step]:
    return msgspec.json.decode(path, type=list[Step])


def _result(part: str | None, as_text: bool) -> str | None:
    return unquoted(part) if as_text else part


def _part(text: str, steps: Sequence[Step], is_jsonb: bool) -> str | None:
    text = text.strip(SPACE)
    for key, place in steps:
        try:
            if text[0] == "{" and key is not None:
                text = str(_OBJECT.decode(text)[key], "utf-8")
            elif text[0] == "[" and place is not None:
                text = str(_ARRAY.decode(text)[place], "utf-8")
            # To `->`, a jsonb scalar is an array of itself.
            elif not (is_jsonb and key is None and place in (0, -1) and text[0] != "{"):
                return None
        except LookupError:
            return None
    return text


@builds("""
    json_extract_path(json, text...) -> json
    jsonb_extract_path(jsonb, text...) -> jsonb
    json_extract_path_text(json, text...) -> text
    jsonb_extract_path_text(jsonb, text...) -> text
""")
def extract_path(call: Call, document: Expr, *keys: Expr) -> Expr:
    return extract(call, document, array_of(keys))


@builds("subscript(jsonb, any...) -> jsonb")
def subscript(call: Call, document: Expr, *keys: Expr) -> Expr:
    for key in keys:
        if key.type not in (STRING, INT, SMALLINT):
            raise Error(State.DATATYPE_MISMATCH, f"subscript type {key.type} is not supported", "Use integer or text.")
    return extract(call, document, array_of([call.cast(key, STRING) for key in keys]))
