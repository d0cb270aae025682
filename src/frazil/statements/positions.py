"""Finds the place in the user's text of an error that DuckDB found in the text generated from it."""

from difflib import SequenceMatcher

from frazil.engine.run import Run
from frazil.errors import Error
from frazil.sql.script import Statement, split

_MOST_TOKENS = 3000


def with_position(error: Error, run: Run, source: Statement) -> None:
    if error.position or not error.sqlstate.startswith(("42", "22P", "22007", "22008")):
        return
    if not error.sqlstate.startswith("22"):
        error.position = source.tokens[0].start + 1
    place = run.place_of_error() if len(source.tokens) <= _MOST_TOKENS else None
    if place is None:
        return
    sql, offset = place
    [generated] = split(sql)
    if len(generated.tokens) > 10 * _MOST_TOKENS:
        return
    blamed = next((index for index, token in enumerate(generated.tokens) if token.end >= offset), 0)
    # The two texts mostly differ by added qualifiers and aliases, so their tokens line up well.
    for start, own_start, size in SequenceMatcher(None, generated.words, source.words, False).get_matching_blocks():
        if size and start + size > blamed:
            error.position = source.tokens[own_start + max(blamed - start, 0)].start + 1
            return
