"""What a document is, and the sets of what it holds."""

import json
import re
from collections.abc import Callable
from typing import Any

from frazil.sql.library.definitions import kernel
from frazil.sql.library.json.documents import STRING_PATTERN, check_escapes, quoted, refusal
from frazil.sql.library.json.members import pairs, parts, type_of, unquoted

_TOKEN = re.compile(rf'{STRING_PATTERN}|[\[\]{{}},:]|[^"\[\]{{}},:\s]+')
_TYPE = """CASE left($1, 1) WHEN '{' THEN 'object' WHEN '[' THEN 'array' WHEN '"' THEN 'string' WHEN 'n' THEN 'null'
    WHEN 't' THEN 'boolean' WHEN 'f' THEN 'boolean' ELSE CASE WHEN $1 ~ '^[-0-9]' THEN 'number' END END"""


def for_both(signature: str, fast: str = "") -> Callable[[Callable[..., Any]], Any]:
    """Defines a function of json, and its namesake of jsonb."""
    return kernel(f"{signature}\n{signature.replace('json', 'jsonb')}", fast)


def _expect(wanted: str, text: str, action: str) -> str:
    if (found := type_of(text)) != wanted:
        raise refusal(f"cannot {action} a JSON {found}")
    return text


@for_both("json_typeof(json) -> text", _TYPE)
def typeof(text: str) -> str:
    return type_of(text)


@for_both(
    "json_array_length(json) -> int4",
    "CASE WHEN starts_with($1, '[') AND json_valid($1) THEN json_array_length($1) END",
)
def array_length(text: str) -> int:
    return sum(1 for _ in parts(_expect("array", text, "get array length of")))


@for_both("json_array_elements(json) -> setof json")
def array_elements(text: str) -> list[str]:
    return list(parts(_expect("array", text, "extract elements from")))


@for_both("json_array_elements_text(json) -> setof text")
def array_elements_text(text: str) -> list[str | None]:
    return [unquoted(part) for part in array_elements(check_escapes(text))]


@for_both("json_each(json) -> setof record(key text, value json)")
def each(text: str) -> list[dict[str, str]]:
    return [{"key": key, "value": value} for key, value in pairs(_expect("object", text, "get the members of"))]


@for_both("json_each_text(json) -> setof record(key text, value text)")
def each_text(text: str) -> list[dict[str, str | None]]:
    return [{"key": member["key"], "value": unquoted(member["value"])} for member in each(text)]


@for_both("json_object_keys(json) -> setof text")
def object_keys(text: str) -> list[str]:
    return [key for key, _ in pairs(_expect("object", text, "get the keys of"))]


@kernel("json_strip_nulls(json) -> json")
def json_strip_nulls(text: str) -> str:
    kept: list[str] = []
    for token in _TOKEN.findall(check_escapes(text)):
        if token == "null" and kept[-1:] == [":"]:
            del kept[-3 if kept[-3] == "," else -2 :]
        elif token != "," or kept[-1] != "{":
            kept.append(quoted(json.loads(token)) if "\\" in token else token)
    return "".join(kept)


@kernel("jsonb_pretty(jsonb) -> text")
def jsonb_pretty(text: str) -> str:
    pieces, depth, previous = [], 0, ":"
    for token in _TOKEN.findall(text):
        depth -= token in ("]", "}")
        if token in ("]", "}") or previous in ("[", "{", ","):
            pieces.append("\n" + "    " * depth)
        pieces.append(": " if token == ":" else token)
        depth += token in ("[", "{")
        previous = token
    return "".join(pieces)
