"""A jsonb with something added, changed or taken out."""

from collections.abc import Callable, Sequence
from typing import Any

from frazil.errors import Error, State
from frazil.sql.library.definitions import kernel
from frazil.sql.library.json.documents import dump, is_scalar, load, refusal
from frazil.sql.library.json.extraction import place_of

Path = Sequence[str | None]


@kernel("||(jsonb, jsonb) -> jsonb")
def concatenate(left: str, right: str) -> str:
    documents = load(left), load(right)
    if all(type(document) is dict for document in documents):
        return dump(documents[0] | documents[1])
    return dump([item for document in documents for item in (document if type(document) is list else [document])])


def _container(text: str, action: str) -> Any:
    if is_scalar(document := load(text)):
        raise refusal(f"cannot {action} scalar")
    return document


def _flat(path: Path) -> Path:
    if path and isinstance(path[0], list):
        raise Error(State.ARRAY_SUBSCRIPT_ERROR, "wrong number of array subscripts")
    return path


@kernel("-(jsonb, text) -> jsonb")
def without_key(text: str, key: str) -> str:
    return without_keys(text, [key])


@kernel("-(jsonb, text[]) -> jsonb")
def without_keys(text: str, keys: Path) -> str:
    unwanted, document = set(_flat(keys)), _container(text, "delete from")
    if type(document) is dict:
        return dump({key: value for key, value in document.items() if key not in unwanted})
    return dump([item for item in document if type(item) is not str or item not in unwanted])


@kernel("-(jsonb, int4) -> jsonb")
def without_element(text: str, place: int) -> str:
    if text[0] == "{":
        raise refusal("cannot delete from object using integer index")
    return without_path(text, [str(place)])


def _edited(text: str, path: Path, edit: Callable[[Any, Any, bool], None]) -> str:
    """`edit` gets the container that the path ends in, the last key or index, and whether that is there."""
    document = parent = _container(text, "follow a path in a")
    for number, key in enumerate(_flat(path), 1):
        if key is None:
            raise Error(State.NULL_VALUE_NOT_ALLOWED, f"path element at position {number} is null")
        if is_scalar(parent):
            break
        slot = key if type(parent) is dict else place_of(key)
        if slot is None:
            message = f'path element at position {number} is not an integer: "{key[:80]}"'
            raise Error(State.INVALID_TEXT_REPRESENTATION, message)
        is_there = slot in parent if isinstance(slot, str) else -len(parent) <= slot < len(parent)
        if number == len(path):
            edit(parent, slot, is_there)
        elif is_there:
            parent = parent[slot]
        else:
            break
    return dump(document)


@kernel("#-(jsonb, text[]) -> jsonb")
def without_path(text: str, path: Path) -> str:
    def remove(parent: Any, slot: Any, is_there: bool) -> None:
        if is_there:
            del parent[slot]

    return text if text in ("[]", "{}") else _edited(text, path, remove)


@kernel("jsonb_set(jsonb_in jsonb, path text[], replacement jsonb, create_if_missing bool = true) -> jsonb")
def jsonb_set(text: str, path: Path, value: str, create: bool) -> str:
    def put(parent: Any, slot: Any, is_there: bool) -> None:
        if is_there or (create and type(parent) is dict):
            parent[slot] = load(value)
        elif create:
            parent.insert(slot, load(value))

    return text if text in ("[]", "{}") and not create else _edited(text, path, put)


@kernel(
    "jsonb_set_lax(jsonb_in jsonb, path text[], replacement jsonb, create_if_missing bool = true,"
    " null_value_treatment text = 'use_json_null') -> jsonb",
    strict=False,
)
def jsonb_set_lax(text: str | None, path: Path | None, value: str | None, create: bool | None, how: str) -> str | None:
    if text is None or path is None or create is None:
        return None
    if how is not None and (value is not None or how == "use_json_null"):
        return jsonb_set(text, path, value or "null", create)
    if how == "delete_key":
        return without_path(text, path)
    if how == "return_target":
        return text
    if how == "raise_exception":
        raise Error(State.NULL_VALUE_NOT_ALLOWED, "JSON value must not be null")
    raise refusal('null_value_treatment must be "delete_key", "return_target", "use_json_null", or "raise_exception"')


@kernel("jsonb_insert(jsonb_in jsonb, path text[], replacement jsonb, insert_after bool = false) -> jsonb")
def jsonb_insert(text: str, path: Path, value: str, after: bool) -> str:
    def insert(parent: Any, slot: Any, is_there: bool) -> None:
        if type(parent) is list:
            parent.insert(slot % len(parent) + after if is_there else slot, load(value))
        elif is_there:
            raise Error(
                State.INVALID_PARAMETER_VALUE, "cannot replace existing key", "Use jsonb_set to replace a value."
            )
        else:
            parent[slot] = load(value)

    return _edited(text, path, insert)


@kernel("jsonb_strip_nulls(jsonb) -> jsonb")
def jsonb_strip_nulls(text: str) -> str:
    return dump(_stripped(load(text)))


def _stripped(value: Any) -> Any:
    if type(value) is dict:
        return {key: _stripped(item) for key, item in value.items() if item is not None}
    return [_stripped(item) for item in value] if type(value) is list else value
