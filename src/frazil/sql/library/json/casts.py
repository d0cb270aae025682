"""Casts to and from json and jsonb."""

from frazil.sql.library.definitions import kernel
from frazil.sql.library.json.documents import checked, normalized

kernel("cast(text) -> json")(checked)
kernel("cast(text) -> jsonb\ncast(json) -> jsonb")(normalized)
kernel("cast(jsonb) -> json", fast="$1")(checked)
