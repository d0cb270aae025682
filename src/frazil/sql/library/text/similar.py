"""SIMILAR TO, whose patterns become regular expressions."""

from frazil.errors import Error, State
from frazil.sql.bound import Expr
from frazil.sql.library.definitions import Call, builds, kernel
from frazil.sql.library.text.like import invalid_escape

_TRANSLATED = {"%": ".*", "_": ".", "(": "(?:", "\\": "\\\\", ".": r"\.", "^": r"\^", "$": r"\$"}
# The part before the first separator takes as little as it can, and the part between the two as much.
_SEPARATORS = ("){1,1}?(", "){1,1}(?:")


@kernel(r"similar_to_escape(text, text = '\') -> text")
def similar_to_escape(pattern: str, escape: str) -> str:
    if len(escape) > 1:
        raise invalid_escape()
    parts, separators, characters = [], list(_SEPARATORS), iter(pattern)
    depth, opening = 0, ""  # of brackets, and the first characters within the outermost
    for character in characters:
        if character == escape:
            character = next(characters, "")
            if character != '"' or depth:
                parts.append(character and "\\" + character)
                opening = "escaped"
            elif separators:
                parts.append(separators.pop(0))
            else:
                message = "SQL regular expression may not contain more than two escape-double-quote separators"
                raise Error(State.INVALID_USE_OF_ESCAPE_CHARACTER, message)
        elif depth:
            parts.append(character.replace("\\", "\\\\"))
            depth += (character == "[") - (character == "]" and opening not in ("", "^"))
            opening = opening[:2] + character
        else:
            parts.append(_TRANSLATED.get(character, character))
            depth, opening = int(character == "["), ""
    return f"^(?:{''.join(parts)})$"


@kernel("similar_escape(text, text) -> text", strict=False)
def similar_escape(pattern: str | None, escape: str | None) -> str | None:
    return None if pattern is None else similar_to_escape(pattern, "\\" if escape is None else escape)


@builds("substring(text, text, text) -> text")
def substring(call: Call, text: Expr, pattern: Expr, escape: Expr) -> Expr:
    return call.function("substring", text, call.function("similar_to_escape", pattern, escape))
