"""The functions of regular expressions as DuckDB templates, for a constant pattern; None where RE2 could differ.

Each takes the pattern and then the constant arguments that follow it in `kernels`. In a template $1 is the text, $2 the
pattern in RE2's syntax, and $3 the replacement.
"""

from frazil.sql.library.text.regexp.agreement import certain_groups, may_be_empty, walk
from frazil.sql.library.text.regexp.kernels import replacement_pieces
from frazil.sql.library.text.regexp.pattern import Pattern
from frazil.sql.library.text.regexp.tree import Anchor, Group


def like(pattern: Pattern, flags: str) -> str | None:
    return None if "g" in flags else "regexp_matches($1, $2)"


def substring(pattern: Pattern) -> str | None:
    return substr(pattern, 1, 1, "", 1)


def match(pattern: Pattern, flags: str) -> str | None:
    groups = [_group(pattern, number) for number in _numbers(pattern)]
    if "g" in flags or None in groups:
        return None
    return f"CASE WHEN regexp_matches($1, $2) THEN [{', '.join(filter(None, groups))}] END"


def matches(pattern: Pattern, flags: str) -> str | None:
    if "g" not in flags:
        return (first := match(pattern, flags)) and f"list_filter([{first}], lambda m: m IS NOT NULL)"
    if not _finds_all(pattern):
        return None
    lists = ", ".join(f"regexp_extract_all($1, $2, {number})" for number in _numbers(pattern))
    fields = ", ".join(f"m[{place}]" for place, _ in enumerate(_numbers(pattern), 1))
    return f"list_transform(list_zip({lists}), lambda m: [{fields}])"


def count(pattern: Pattern, start: int, flags: str) -> str | None:
    return "len(regexp_extract_all($1, $2))" if start == 1 and "g" not in flags and _finds_all(pattern) else None


def substr(pattern: Pattern, start: int, n: int, flags: str, subexpr: int) -> str | None:
    number = 0 if subexpr == 1 and not pattern.group_count else subexpr
    if start != 1 or n < 1 or "g" in flags or not 0 <= number <= pattern.group_count:
        return None
    if n > 1:
        return f"regexp_extract_all($1, $2, {number})[{n}]" if _finds_all(pattern) else None
    return _group(pattern, number)


def split(pattern: Pattern, flags: str) -> str | None:
    # DuckDB searches each remainder as if it were a whole text.
    has_anchor = any(isinstance(node, Anchor) for node in walk(pattern.root))
    return "regexp_split_to_array($1, $2)" if "g" not in flags and _finds_all(pattern) and not has_anchor else None


def replace(pattern: Pattern, replacement: str, flags: str) -> str | None:
    return replace_nth(pattern, replacement, 1, 0 if "g" in flags else 1, flags)


def replace_nth(pattern: Pattern, replacement: str, start: int, n: int, flags: str) -> str | None:
    if start == 1 and n == 0 and _finds_all(pattern):
        return "regexp_replace($1, $2, $3, 'g')"
    return "regexp_replace($1, $2, $3)" if start == 1 and n == 1 and pattern.is_portable else None


def rewrite(pattern: Pattern, replacement: str) -> str:
    """The replacement in RE2's syntax."""
    return "".join(
        piece.replace("\\", "\\\\") if isinstance(piece, str) else f"\\{piece}" * (piece <= pattern.group_count)
        for piece in replacement_pieces(replacement)
    )


def _numbers(pattern: Pattern) -> range:
    return range(1, pattern.group_count + 1) or range(1)


def _finds_all(pattern: Pattern) -> bool:
    """The engines differ in whether an empty match may follow another match."""
    return pattern.is_portable and not may_be_empty(pattern.root)


def _group(pattern: Pattern, number: int) -> str | None:
    """DuckDB gives an empty text for a group that took no part, and knows nine groups."""
    if not pattern.is_portable or number > 9:
        return None
    groups = (node for node in walk(pattern.root) if isinstance(node, Group) and node.number == number)
    if not may_be_empty(next(groups, pattern.root)):
        return f"nullif(regexp_extract($1, $2, {number}), '')"
    if number == 0 or number in certain_groups(pattern.root):
        return f"CASE WHEN regexp_matches($1, $2) THEN regexp_extract($1, $2, {number}) END"
    return None
