"""Chooses among the definitions of a name."""

from collections.abc import Sequence
from functools import lru_cache

from frazil.errors import Error, State
from frazil.sql.coercion import Coercions
from frazil.sql.library.definitions import Definition, Library, Role
from frazil.sql.library.signatures import best_matches, parse_signature
from frazil.sql.types import (
    UNKNOWN,
    Kind,
    Primitive,
    Type,
    kind_of,
)


@lru_cache(4096)
def choose(
    library: Library,
    coercions: Coercions,
    name: str,
    given: tuple[Type, ...],
    names: tuple[str | None, ...],
    roles: tuple[Role, ...],
) -> tuple[Definition, list[int]]:
    definitions = [d for d in library.definitions.get(name, ()) if d.role in roles and name != "cast"]
    placed = [(d, places) for d in definitions if (places := parse_signature(d.signature).places(names)) is not None]
    candidates = [[parse_signature(d.signature).parameters[place].type for place in places] for d, places in placed]
    is_operator, best = not name[0].isalpha(), []
    if is_operator and len(given) == 2 and given.count(UNKNOWN) == 1:
        # Beside an operator, a quoted literal is first taken for the other operand's type.
        other = kind_of(given[given[0] == UNKNOWN])
        other = Kind.BINARY if other is Kind.FIXED else other
        kinds = ([isinstance(want, Primitive) and want.kind for want in wanted] for wanted in candidates)
        best = [index for index, own in enumerate(kinds) if own == [other, other]]
    best = best or best_matches(candidates, given, coercions)
    if len(best) == 1 or len({tuple(candidates[index]) for index in best}) == 1:
        return placed[best[0]]
    raise unresolved(name, given, is_ambiguous=bool(best))


def unresolved(name: str, given: Sequence[Type], is_ambiguous: bool = False) -> Error:
    types = [str(kind_of(type_) or type_) for type_ in given]
    state, verdict = (
        (State.AMBIGUOUS_FUNCTION, "is not unique") if is_ambiguous else (State.UNDEFINED_FUNCTION, "does not exist")
    )
    if name[0].isalpha():
        message = f"function {name}({', '.join(types[:20])}) {verdict}"
    else:
        message = f"operator {verdict}: {' '.join([*types[:-1], name, *types[-1:]])}"
    return Error(state, message, "You might need to add explicit type casts.")
