"""Whether a jsonb holds another, or has a key."""

from collections.abc import Iterator
from functools import reduce
from itertools import islice, repeat
from typing import Any

from frazil.sql.bound import Constant, Expr, Trait, constant, constant_text, sql
from frazil.sql.library.arrays.dimensions import flattened
from frazil.sql.library.definitions import Call, builds
from frazil.sql.library.json.documents import dump, is_scalar, load
from frazil.sql.library.json.extraction import source_of
from frazil.sql.types import BOOLEAN, JSONB

_MAX_LEAVES = 4


@builds("@>(jsonb, jsonb) -> bool")
def containment(call: Call, whole: Expr, part: Expr) -> Expr:
    """An object of a few scalars is looked for as `whole -> 'key' = scalar`, which DuckDB can answer."""
    wanted = load(part.value) if isinstance(part, Constant) and part.value else None
    leaves = list(islice(_leaves(wanted), _MAX_LEAVES + 1)) if type(wanted) is dict and _is_column(whole) else []
    if not 0 < len(leaves) <= _MAX_LEAVES or not all(is_scalar(leaf) and len(path) < 4 for path, leaf in leaves):
        return call.python(contains, whole, part)
    found = sql("CASE WHEN $1 IS NOT NULL THEN true END", BOOLEAN, source_of(call, whole).text)
    for path, leaf in leaves:
        member = reduce(lambda document, key: call.function("->", document, constant(key)), path, whole)
        equal = call.function("=", member, constant(dump(leaf), JSONB))
        found = call.sql("CASE WHEN $1 THEN coalesce($2, false) ELSE $1 END", found, equal)
    return found


def _is_column(document: Expr) -> bool:
    """Or anything else that may be computed several times."""
    return document.traits == Trait.COLUMN and len(document.sql) < 1000


def _leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if type(value) is dict and value:
        for key, item in value.items():
            yield from _leaves(item, (*path, key))
    else:
        yield path, value


@builds("<@(jsonb, jsonb) -> bool")
def is_contained(call: Call, part: Expr, whole: Expr) -> Expr:
    return containment(call, whole, part)


def contains(whole: str, part: str) -> bool:
    document, wanted = load(whole), load(part)
    return _holds(document, [wanted] if type(document) is list and is_scalar(wanted) else wanted)


def _holds(whole: Any, part: Any) -> bool:
    if type(whole) is not type(part):
        return False
    if type(part) is dict:
        return whole.keys() >= part.keys() and all(map(_holds, map(whole.get, part), part.values()))
    if type(part) is list:
        scalars = {(type(item), item) for item in whole if is_scalar(item)}
        for item in part:
            if not ((type(item), item) in scalars if is_scalar(item) else any(map(_holds, whole, repeat(item)))):
                return False
        return True
    return bool(whole == part)


def _names(text: str) -> set[str]:
    document = load(text)
    return {name for name in ([document] if is_scalar(document) else document) if type(name) is str}


@builds("?(jsonb, text) -> bool")
def existence(call: Call, document: Expr, key: Expr) -> Expr:
    slow = call.python(has, document, key)
    if not _is_column(document) or constant_text(key) is None:
        return slow
    text, member = source_of(call, document).text, call.function("->", document, key)
    return call.sql("CASE WHEN starts_with($1, '{') THEN $2 IS NOT NULL ELSE $3 END", text, member, slow)


def has(text: str, key: str) -> bool:
    return key in _names(text)


@builds("?|(jsonb, text[]) -> bool\n?&(jsonb, text[]) -> bool")
def has_several(call: Call, document: Expr, keys: Expr) -> Expr:
    return call.python(has_any if call.name == "?|" else has_all, document, flattened(keys))


def has_any(text: str, keys: list[str | None]) -> bool:
    return not _names(text).isdisjoint(keys)


def has_all(text: str, keys: list[str | None]) -> bool:
    return _names(text) >= set(keys) - {None}
