"""Runs a path over a document. Items are made one at a time, so that a search can stop at the first."""

import operator
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

from frazil.errors import DataError, Error, State
from frazil.sql.library.json.documents import TYPE_NAMES, in_range, is_scalar, keys_of
from frazil.sql.library.json.path.moments import Moment, comparable, moment_of
from frazil.sql.library.json.path.numbers import calculate, numeric_method
from frazil.sql.library.json.path.parser import LAST_LEVEL, PREDICATES, Node

MAX_STEPS = 10_000_000

_COMPARE = {"==": operator.eq, "!=": operator.ne, "<>": operator.ne, "<": operator.lt, "<=": operator.le}
_COMPARE |= {">": operator.gt, ">=": operator.ge}
# In lax mode the others apply to each element of an array.
_TAKE_ARRAYS = ("[]", "[*]", ".**", "type", "size")


class Scope(NamedTuple):
    root: Any
    variables: dict[str, Any] | None
    zone: str | None
    is_lax: bool
    is_tolerant: bool  # of a missing key, or the wrong kind of container
    steps: Iterator[int]
    object_ids: dict[int, int]
    current: Any = None
    last: int = 0


def items(node: Node, scope: Scope) -> Iterator[Any]:
    name, parts = node
    if name == "chain":
        for item in items(parts[0], scope):
            yield from _follow(parts[1:], item, scope)
    elif name in ("$", "@", "last"):
        yield scope.root if name == "$" else scope.current if name == "@" else Decimal(scope.last)
    elif name == "value":
        yield parts[0]
    elif name == "variable":
        if scope.variables is not None and parts[0] not in scope.variables:
            raise Error(State.UNDEFINED_OBJECT, f'could not find jsonpath variable "{parts[0][:80]}"')
        yield (scope.variables or {}).get(parts[0])
    elif name in PREDICATES:
        yield _truth(node, scope)
    elif name == "sign":
        for item in _unwrapped(parts[1], scope):
            if type(item) is not Decimal:
                raise Error(State.SQL_JSON_NUMBER_NOT_FOUND, f"operand of unary {parts[0]} is not a numeric value")
            yield in_range(item.copy_negate()) if parts[0] == "-" else item
    else:
        operands = [_unwrapped(part, scope) for part in parts]
        yield calculate(
            name, *(_number(o, State.SINGLETON_SQL_JSON_ITEM_REQUIRED, f"operand of {name}") for o in operands)
        )


def exists(node: Node, scope: Scope) -> bool:
    """Strict mode must look at everything, in case there is an error."""
    if node.name == "sign" and scope.is_lax:  # here alone, PostgreSQL passes over what is not a number
        return any(type(item) is Decimal for item in _unwrapped(node.parts[1], scope))
    return bool(list(islice(items(node, scope), 1 if scope.is_lax else None)))


def _unwrapped(node: Node, scope: Scope) -> list[Any]:
    return [each for item in items(node, scope) for each in (item if scope.is_lax and type(item) is list else [item])]


def _number(found: list[Any], state: State, what: str) -> Decimal:
    if len(found) != 1 or not isinstance(found[0], Decimal):
        raise Error(state, f"jsonpath {what} is not a single numeric value")
    return found[0]


def _step(scope: Scope) -> None:
    if next(scope.steps) > MAX_STEPS:
        raise Error(State.PROGRAM_LIMIT_EXCEEDED, f"jsonpath takes more than {MAX_STEPS} steps for one document")


def _follow(accessors: Sequence[Node], item: Any, scope: Scope) -> Iterator[Any]:
    accessor, rest = accessors[0], accessors[1:]
    onward = scope._replace(is_tolerant=True) if accessor.name == ".**" else scope
    for target in item if scope.is_lax and type(item) is list and accessor.name not in _TAKE_ARRAYS else [item]:
        for found in _access(accessor, target, scope):
            _step(scope)
            yield from _follow(rest, found, onward) if rest else [found]


def _access(accessor: Node, item: Any, scope: Scope) -> Iterator[Any]:
    name, parts = accessor
    if name == ".":
        if type(item) is dict and parts[0] in item:
            yield item[parts[0]]
        elif not scope.is_tolerant:
            raise Error(State.SQL_JSON_MEMBER_NOT_FOUND, f'JSON item does not contain key "{parts[0][:80]}"')
    elif name in ("[]", "[*]", "size"):
        if type(item) is list or scope.is_lax:
            array = item if type(item) is list else [item]
            yield from array if name == "[*]" else _elements(array, parts, scope) if parts else [Decimal(len(array))]
        elif not scope.is_tolerant:
            raise Error(State.SQL_JSON_ARRAY_NOT_FOUND, f"jsonpath {name} can only be applied to an array")
    elif name in (".*", "keyvalue"):
        if type(item) is dict:
            yield from _children(item) if name == ".*" else _entries(item, scope)
        elif name == "keyvalue" or not scope.is_tolerant:
            raise Error(State.SQL_JSON_OBJECT_NOT_FOUND, f"jsonpath {name} can only be applied to an object")
    elif name == ".**":
        yield from _descendants(item, *parts)
    elif name == "?":
        if _truth(parts[0], scope._replace(current=item)):
            yield item
    elif name == "type":
        yield item.type_name if type(item) is Moment else TYPE_NAMES[type(item)]
    else:
        yield moment_of(item, *parts) if name == "datetime" else numeric_method(name, item)


def _children(item: Any) -> list[Any]:
    return [item[key] for key in keys_of(item)] if type(item) is dict else item if type(item) is list else []


def _entries(item: dict[str, Any], scope: Scope) -> list[Any]:
    number = 0 if item is scope.root else scope.object_ids.setdefault(id(item), len(scope.object_ids) + 1)
    return [{"id": Decimal(number), "key": key, "value": item[key]} for key in keys_of(item)]


def _descendants(root: Any, first: int, last: int) -> Iterator[Any]:
    waiting = [(0, root)]
    while waiting:
        level, item = waiting.pop()
        if first <= level or (first == last == LAST_LEVEL and level and is_scalar(item)):
            yield item
        if level < last:
            waiting += [(level + 1, child) for child in reversed(_children(item))]


def _elements(array: list[Any], ranges: Sequence[tuple[Node, Node | None]], scope: Scope) -> Iterator[Any]:
    def position(node: Node) -> int:
        found = list(items(node, scope._replace(last=len(array) - 1)))
        if not -(2**31) - 1 < (number := _number(found, State.INVALID_SQL_JSON_SUBSCRIPT, "array subscript")) < 2**31:
            raise Error(State.INVALID_SQL_JSON_SUBSCRIPT, "jsonpath array subscript is out of integer range")
        return int(number)

    for start, end in ranges:
        low = position(start)
        high = position(end) if end else low
        if not scope.is_tolerant and not 0 <= low <= high < len(array):
            raise Error(State.INVALID_SQL_JSON_SUBSCRIPT, "jsonpath array subscript is out of bounds")
        yield from array[max(low, 0) : max(high + 1, 0)]


def _truth(predicate: Node, scope: Scope) -> bool | None:
    name, parts = predicate
    if name in ("&&", "||"):
        decisive = name == "||"
        if (left := _truth(parts[0], scope)) is decisive or (right := _truth(parts[1], scope)) is decisive:
            return decisive
        return None if None in (left, right) else not decisive
    if name in ("!", "is unknown"):
        truth = _truth(parts[0], scope)
        return truth is None if name != "!" else None if truth is None else not truth
    try:
        if name == "exists":
            return exists(parts[0], scope)
        lefts = _unwrapped(parts[0], scope)
        rights = (
            _unwrapped(parts[1], scope)
            if name in _COMPARE
            else [*items(parts[1], scope)]
            if name == "starts"
            else [parts[1]]
        )
    except DataError:
        return None
    seen = set()
    for outcome in (_holds(name, left, right, scope) for left in lefts for right in rights):
        if outcome is (True if scope.is_lax else None):
            return outcome
        seen.add(outcome)
    return None if None in seen else True in seen


def _holds(name: str, left: Any, right: Any, scope: Scope) -> bool | None:
    _step(scope)
    if name == "like_regex":
        return right(left) if type(left) is str else None
    if name == "starts":
        return left.startswith(right) if type(left) is type(right) is str else None
    if left is None or right is None:
        return bool(_COMPARE[name](0, 0)) if left is right else name in ("!=", "<>")
    if type(left) is not type(right) or not is_scalar(left):
        return None
    pair = comparable(left, right, scope.zone) if type(left) is Moment else (left, right)
    return pair and bool(_COMPARE[name](*pair))
