"""Steps into a variant. They mean what they do for a jsonb."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from frazil.errors import Error, State
from frazil.sql.bound import Constant, Expr, constant, once, sql
from frazil.sql.library.definitions import Call, builds, define
from frazil.sql.library.variant.encoding import Node, decode, encode
from frazil.sql.library.variant.values import JSON_NULL, VARIANT, encoded, made_in_python
from frazil.sql.types import STRING

_STEPPING = ("->", "->>", "#>", "#>>", "subscript", "variant_get", "try_variant_get")
_SPARK_STEP = re.compile(r"""\[(\d{1,9})\]|\.([^.\[]+)|\['([^']*)'\]|\["([^"]*)"\]""")
_INTEGER = re.compile(r"\s*[-+]?\d{1,9}", re.ASCII)
_MOST_NATIVE_STEPS = 50


class Step(NamedTuple):
    """Into an object by `key`, or into an array by `place`."""

    key: str | None
    place: int | None

    @staticmethod
    def of(text: str) -> "Step":
        return Step(text, int(text) if _INTEGER.fullmatch(text) else None)


def spark_path(text: str) -> list[Step]:
    """Such as $.a['b'][0]."""
    found = list(_SPARK_STEP.finditer(text))
    if text != "$" + "".join(step[0] for step in found):
        raise Error(State.INVALID_PARAMETER_VALUE, f'invalid variant path "{text[:100]}"', "Write it as $.a['b'][0].")
    return [Step(None, int(step[1])) if step[1] else Step(step[step.lastindex or 0], None) for step in found]


def steps_of(name: str, selector: Expr) -> list[Step] | None:
    """None unless they are constants that DuckDB can follow."""
    value = selector.value if isinstance(selector, Constant) else None
    if value is None or (isinstance(value, list) and None in value):
        return None
    steps = _steps(name, value)
    return steps if len(steps) <= _MOST_NATIVE_STEPS and all((step.place or 0) >= 0 for step in steps) else None


def _steps(name: str, selector: str | int | list[str]) -> list[Step]:
    if isinstance(selector, int):
        return [Step(None, selector)]
    if isinstance(selector, list):
        return [Step.of(text) for text in selector]
    return spark_path(selector) if name.endswith("variant_get") else [Step(selector, None)]


def located(variant: Expr) -> tuple[Expr, list[Step]]:
    """The outermost variant that this one is a part of, and the way from there."""
    path: list[Step] = []
    while variant.name in _STEPPING and len(variant.operands) > 1 and variant.operands[0].type == VARIANT:
        found = [
            steps_of(variant.name, selector) for selector in variant.operands[1 : 2 if "get" in variant.name else None]
        ]
        if None in found:
            break
        variant, path = variant.operands[0], [step for steps in found for step in steps or ()] + path
    return variant, path


def unless_null(variant: Expr) -> Expr:
    """The same, but perhaps NULL for a JSON null. In this form DuckDB reads only the shredded field that is named."""
    return _extracted(*located(variant))


def _extracted(variant: Expr, path: Sequence[Step]) -> Expr:
    for key, index in path:
        ways = ["variant_extract($1, $2)"] * (key is not None)
        ways += [] if index is None else [f"variant_extract($1, {index + 1})"]
        template = f"coalesce({', '.join(ways)})" if len(ways) > 1 else ways[0]
        variant = sql(template, VARIANT, variant, constant(key), cast=False)
    return variant


def part(variant: Expr, name: str, selector: Expr) -> Expr:
    if (steps := steps_of(name, selector)) is None:
        return made_in_python(follow, encoded(unless_null(variant)), constant(name), selector)
    if not steps:
        return variant

    def last_step(parent: Expr) -> Expr:
        key, index = steps[-1]
        tests = [] if key is None else ["variant_exists($1, $2)" if key else "list_contains(variant_keys($1), $2)"]
        tests += [] if index is None else [f"variant_array_length($1) > {index}"]
        template = f"coalesce($3, CASE WHEN {' OR '.join(tests)} THEN {JSON_NULL} END)"
        return sql(template, VARIANT, parent, constant(key), _extracted(parent, steps[-1:]), cast=False)

    return once([_extracted(unless_null(variant), steps[:-1])], last_step)


def follow(variant: bytes, name: str, selector: str | int | list[str]) -> bytes | None:
    if isinstance(selector, list) and None in selector:
        return None
    node: Node | None = decode(variant)
    for key, index in _steps(name, selector):
        if isinstance(node, dict) and key is not None:
            node = node.get(key.encode())
        elif isinstance(node, list) and index is not None and -len(node) <= index < len(node):
            node = node[index]
        else:
            return None
    return None if node is None else encode(node)


def called(name: str, variant: Expr, selector: Expr) -> Expr:
    """As if the query had this call in it."""
    found = part(variant, name, selector)
    return Expr(found.sql, VARIANT, found.traits, name, (variant, selector))


@builds("->(variant, text) -> variant\n->(variant, int4) -> variant\n#>(variant, text[]) -> variant")
def step(call: Call, variant: Expr, selector: Expr) -> Expr:
    return part(variant, call.name, selector)


@builds("->>(variant, text) -> text\n->>(variant, int4) -> text\n#>>(variant, text[]) -> text")
def step_as_text(call: Call, variant: Expr, selector: Expr) -> Expr:
    return call.cast(called(call.name[:-1], variant, selector), STRING)


@builds("subscript(variant, any...) -> variant")
def subscript(call: Call, variant: Expr, *selectors: Expr) -> Expr:
    for selector in selectors:
        variant = call.function("->", variant, selector)
    return variant


define("variant_keys(variant) -> text[]", "CASE WHEN variant_type($1) = 'OBJECT' THEN variant_keys($1) END")
define(
    "variant_array_length(variant) -> int4", "CASE WHEN variant_type($1) = 'ARRAY' THEN variant_array_length($1) END"
)
