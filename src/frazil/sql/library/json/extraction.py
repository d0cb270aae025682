"""`->` and `->>`."""

import msgspec

from frazil.sql.library.definitions import kernel
from frazil.sql.library.json.documents import as_text, load


@kernel("->(json, text) -> json\n->(json, int4) -> json\n->(jsonb, text) -> jsonb\n->(jsonb, int4) -> jsonb")
def member(text: str, step: str | int) -> str | None:
    shape = dict[str, msgspec.Raw] if isinstance(step, str) else list[msgspec.Raw]
    try:
        return str(msgspec.json.decode(text, type=shape)[step], "utf-8")  # type: ignore[index]
    except (msgspec.ValidationError, LookupError):
        return None


@kernel("->>(json, text) -> text\n->>(json, int4) -> text\n->>(jsonb, text) -> text\n->>(jsonb, int4) -> text")
def member_text(text: str, step: str | int) -> str | None:
    found = member(text, step)
    return as_text(load(found)) if found and found[0] in 'n"' else found
