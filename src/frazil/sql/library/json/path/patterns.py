"""`like_regex`, which is a POSIX pattern with XQuery's flags."""

from collections.abc import Callable
from functools import partial

from frazil.errors import unsupported
from frazil.sql.library.json.path.tokens import syntax_error
from frazil.sql.library.text.regexp.kernels import like

# By whether a dot matches a newline, and whether anchors do.
_NEWLINES = {(False, False): "p", (False, True): "n", (True, False): "s", (True, True): "w"}


def compiled(pattern: str, flags: str) -> Callable[[str], bool]:
    if set(flags) - set("ismxq"):
        raise syntax_error("unrecognized flag character of like_regex")
    if "x" in flags and "q" not in flags:
        raise unsupported('the "x" flag of like_regex')
    mode = "q" if "q" in flags else _NEWLINES["s" in flags, "m" in flags]
    matches = partial(like, pattern=pattern, flags=mode + "i" * ("i" in flags))
    matches("")  # a bad pattern is an error even if nothing is searched
    return matches
