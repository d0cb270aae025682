"""The parts of a valid document, each as it is written there. A jsonb's parts are jsonb as they stand."""

import json
import re
from collections.abc import Iterator

from frazil.sql.library.json.documents import SYNTAX, check_escapes

SPACE = " \t\n\r"

_GAP = re.compile(r"[ \t\n\r,:]*")
_TYPES = {"{": "object", "[": "array", '"': "string", "t": "boolean", "f": "boolean", "n": "null"}


def type_of(text: str) -> str:
    return _TYPES.get(text.lstrip(SPACE)[0], "number")


def parts(text: str) -> Iterator[str]:
    """An array's elements, or an object's keys and values by turns."""
    text, end = text.strip(SPACE), 1
    while (start := _GAP.match(text, end).end()) < len(text) - 1:  # type: ignore[union-attr]
        end = SYNTAX.raw_decode(text, start)[1]
        yield text[start:end]


def pairs(text: str) -> list[tuple[str, str]]:
    """Duplicate keys included."""
    found = parts(check_escapes(text))
    return [(json.loads(key), value) for key, value in zip(found, found, strict=True)]


def unquoted(part: str | None) -> str | None:
    return json.loads(part) if part and part[0] in 'n"' else part
