"""PostgreSQL's text form of an array: `{1,NULL,"a b"}`."""

import re
from typing import Any

from frazil.errors import Error, State
from frazil.sql.script import MAX_NESTING

_TOKEN = re.compile(r'\s*(?:(?P<mark>[{},])|"(?P<quoted>(?:[^"\\]|\\.)*+)"|(?P<bare>(?:[^{},"\\]|\\.)++))', re.DOTALL)


def parse_array(text: str) -> list[Any]:
    """Elements come back as text or None, and inner arrays as lists."""
    malformed = Error(State.INVALID_TEXT_REPRESENTATION, f'malformed array literal: "{text[:80]}"')
    outermost: list[Any] = []
    open_lists, after_item, position, end = [outermost], False, 0, len(text.rstrip())
    while position < end:
        token = _TOKEN.match(text, position)
        if token is None or len(open_lists) > MAX_NESTING:
            raise malformed
        position, mark = token.end(), token["mark"]
        if mark == "}" and len(open_lists) > 1 and (after_item or not open_lists[-1]):
            open_lists.pop()
        elif mark == "{" and not after_item:
            open_lists[-1].append([])
            open_lists.append(open_lists[-1][-1])
        elif mark is None and not after_item:
            open_lists[-1].append(_element(token))
        elif not (mark == "," and after_item and len(open_lists) > 1):
            raise malformed
        after_item = mark in ("}", None)
    if len(open_lists) > 1 or len(outermost) != 1 or not isinstance(outermost[0], list):
        raise malformed
    return outermost[0]


def _element(token: re.Match[str]) -> str | None:
    text = token["quoted"] if token["bare"] is None else token["bare"].strip()
    return None if token["bare"] and text.upper() == "NULL" else re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)
