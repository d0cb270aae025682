"""The functions and operators that take a path."""

from collections.abc import Callable
from itertools import count
from typing import Any

from frazil.errors import DataError, Error, State
from frazil.sql.bound import Expr, constant, constant_text
from frazil.sql.library.definitions import Call, builds
from frazil.sql.library.json.documents import check_growth, dump, load, refusal
from frazil.sql.library.json.path.evaluation import Scope, exists, items
from frazil.sql.library.json.path.moments import Moment
from frazil.sql.library.json.path.parser import Node, parse_path
from frazil.sql.types import BOOLEAN, JSONB

_PARAMETERS = "target jsonb, path text, vars jsonb = '{}', silent bool = false"


def _start(target: str, path: str, variables: str, zone: str) -> tuple[Node, Scope]:
    """An operator has no variables, and only a `_tz` function has a zone."""
    if variables[:1] not in "{":
        raise refusal('"vars" argument is not an object')
    root, is_lax = parse_path(path)
    return root, Scope(load(target), load(variables) if variables else None, zone or None, is_lax, is_lax, count(), {})


def _found(target: str, path: str, variables: str, silent: bool, zone: str) -> list[Any]:
    """After an error that is suppressed, what came before it."""
    found, search = [], items(*_start(target, path, variables, zone))
    try:
        for item in search:
            found.append(str(item) if type(item) is Moment else item)
    except DataError:
        if not silent:
            raise
    return found


def path_exists(target: str, path: str, variables: str, silent: bool, zone: str) -> bool | None:
    root, scope = _start(target, path, variables, zone)
    try:
        return exists(root, scope)
    except DataError:
        if not silent:
            raise
        return None


def path_match(target: str, path: str, variables: str, silent: bool, zone: str) -> bool | None:
    match _found(target, path, variables, silent, zone):
        case [bool() | None as truth]:
            return truth
        case _ if not silent:
            raise Error(State.SINGLETON_SQL_JSON_ITEM_REQUIRED, "single boolean result is expected")
    return None


def path_query(target: str, *arguments: Any) -> list[str]:
    texts, growth = [], -len(target)
    for item in _found(target, *arguments):
        texts.append(dump(item))
        check_growth(growth := growth + len(texts[-1]))
    return texts


def path_query_array(*arguments: Any) -> str:
    return f"[{', '.join(path_query(*arguments))}]"


def path_query_first(*arguments: Any) -> str | None:
    return next(map(dump, _found(*arguments)), None)


def _define(function: Callable[..., Any], result: str, operator: str = "") -> None:
    @builds("\n".join(f"jsonb_{function.__name__}{suffix}({_PARAMETERS}) -> {result}" for suffix in ("", "_tz")))
    def build(call: Call, target: Expr, path: Expr, variables: Expr, silent: Expr) -> Expr:
        if (text := constant_text(path)) is not None:
            parse_path(text)
        zone = call.zone if call.name.endswith("_tz") else constant("")
        return call.python(function, target, path, variables, silent, zone)

    def build_operator(call: Call, target: Expr, path: Expr) -> Expr:
        return build(call, target, path, constant("", JSONB), constant(True, BOOLEAN))

    if operator:
        builds(f"{operator}(jsonb, text) -> bool")(build_operator)


_define(path_exists, "bool", "@?")
_define(path_match, "bool", "@@")
_define(path_query, "setof jsonb")
_define(path_query_array, "jsonb")
_define(path_query_first, "jsonb")
