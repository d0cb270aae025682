"""The log names files by URI: escaped, and either relative to a folder or absolute, as in a shallow clone."""

import re
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from frazil.errors import unsupported
from frazil.storage import locations

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:/")


def resolve(folder: str, uri: str) -> str:
    path = unquote(uri)
    if _SCHEME.match(uri):
        location = locations.canonical(path)
        if locations.is_local(location) and not location.startswith("/"):
            raise unsupported(f'the scheme of "{path}"')
        return location
    if uri.startswith("/"):
        return path if locations.is_local(folder) else locations.split(folder)[0] + path
    return f"{folder}/{path.removeprefix('./')}"


def resolve_all(folder: str, uris: pa.Array) -> pa.Array:
    joined = pc.binary_join_element_wise(folder, uris, "/")
    unusual = pc.match_substring_regex(uris, r"^[./]|[%:]")
    resolved = [resolve(folder, uri) for uri in uris.filter(unusual).to_pylist()]
    return pc.replace_with_mask(joined, unusual, pa.array(resolved, pa.string()))
