"""What names mean inside a query, and where each column's values come from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlglot import exp

from frazil.errors import Error, State
from frazil.formats.snapshot import Snapshot
from frazil.sql import nodes
from frazil.sql.names import Name, display_name
from frazil.sql.types import Field, Type


@dataclass(eq=False, slots=True)
class TableUse:
    """One mention of a table. Each is pruned and scanned by itself."""

    name: str
    snapshot: Snapshot
    columns: dict[int, str] = field(default_factory=dict)  # field id -> name in the emitted SQL, for the fields used
    filters: list["Filter"] = field(default_factory=list)
    only_counted: bool = False  # its SELECT wants nothing of it but count(*)


@dataclass(eq=False, slots=True)
class Cte:
    alias: str
    outputs: Sequence["Output"]
    references: int = 0


@dataclass(frozen=True, slots=True)
class Origin:
    """A column holds this field's values unchanged, and a filter on the column may be applied to the table."""

    use: TableUse
    field: Field
    null_extended: bool = False  # an outer join lies between
    through: tuple[Cte, ...] = ()  # holds only if each of these is read just once


@dataclass(frozen=True, slots=True)
class Filter:
    """Rows for which `clause.args[key]` is not true are dropped. It is looked up late, because rewrites replace it."""

    clause: exp.Expr
    key: str


@dataclass(frozen=True, slots=True)
class Output:
    """A column that a query yields."""

    name: str
    alias: str  # in the emitted SQL, where names that differ only in case would collide
    type: Type | None = None
    origins: tuple[Origin, ...] = ()


@dataclass(frozen=True, eq=False, slots=True)
class Variable:
    """A column that an expression can name."""

    name: str
    emit: Callable[[], exp.Expr]
    type: Type | None = None
    origins: tuple[Origin, ...] = ()

    def reference(self, local: bool = True) -> exp.Expr:
        """A filter on an outer query's column drops rows of the inner query, not of that column's table."""
        node = nodes.typed(self.emit(), self.type)
        node.meta["name"] = self.name
        if local:
            node.meta["variable"] = self
        return node

    def null_extended(self) -> "Variable":
        return replace(self, origins=tuple(replace(origin, null_extended=True) for origin in self.origins))

    def __deepcopy__(self, memo: Any) -> "Variable":
        return self


def origins_of(node: exp.Expr) -> tuple[Origin, ...]:
    variable: Variable | None = nodes.unwrap(node).meta.get("variable")
    return variable.origins if variable else ()


@dataclass(frozen=True, slots=True)
class Range:
    """An item of a FROM clause. Its path ends with its alias, or is its catalog, namespace and name."""

    path: tuple[str, ...]
    variables: Sequence[Variable]


@dataclass(frozen=True, slots=True)
class Scope:
    ranges: Sequence[Range] = ()
    variables: Sequence[Variable] = ()  # what `*` stands for
    ctes: dict[str, Cte] = field(default_factory=dict)
    parent: "Scope | None" = None

    def beside(self, other: "Scope") -> "Scope":
        for name in {item.path for item in self.ranges} & {item.path for item in other.ranges}:
            raise Error(State.DUPLICATE_ALIAS, f'table name "{name[-1]}" specified more than once')
        return replace(self, ranges=[*self.ranges, *other.ranges], variables=[*self.variables, *other.variables])

    def null_extended(self) -> "Scope":
        ranges = [Range(item.path, [v.null_extended() for v in item.variables]) for item in self.ranges]
        return replace(self, ranges=ranges, variables=[variable.null_extended() for variable in self.variables])

    def levels(self) -> Iterable["Scope"]:
        level: Scope | None = self
        while level:
            yield level
            level = level.parent

    def find_range(self, path: Sequence[Name]) -> Range | None:
        candidates = self.ranges
        for index, name in enumerate(reversed(path), 1):
            candidates = [item for item in candidates if len(item.path) >= index]
            wanted = name.matches(item.path[-index] for item in candidates)
            candidates = [item for item in candidates if item.path[-index] in wanted]
        if len(candidates) > 1:
            raise Error(
                State.AMBIGUOUS_ALIAS, f'table reference "{path[-1].text}" is ambiguous', None, path[0].position
            )
        return candidates[0] if candidates else None


def find_variable(name: Name, variables: Sequence[Variable]) -> Variable | None:
    wanted = name.matches(variable.name for variable in variables)
    if len(wanted) > 1:
        spellings = sorted(map(display_name, set(wanted)))
        hint = f"Quote one of: {', '.join(spellings)}." if len(spellings) > 1 else None
        raise Error(State.AMBIGUOUS_COLUMN, f'column reference "{name.text}" is ambiguous', hint, name.position)
    return next((variable for variable in variables if variable.name in wanted), None)


class Aliases:
    """Hands out names that DuckDB, which ignores case, can tell apart."""

    def __init__(self) -> None:
        self._last_suffix: dict[str, int] = {}

    def fresh(self, wanted: str) -> str:
        name = stem = wanted.replace("\0", "") or "unnamed"
        while name.lower() in self._last_suffix:
            self._last_suffix[stem.lower()] += 1
            name = f"{stem}_{self._last_suffix[stem.lower()]}"
        self._last_suffix[name.lower()] = 1
        return name
