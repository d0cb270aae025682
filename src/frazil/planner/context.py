"""What the parts of the binder share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from frazil.catalog.catalog import Catalog
from frazil.catalog.tables import Tables
from frazil.errors import unsupported
from frazil.formats.snapshot import Snapshot
from frazil.planner.scope import Aliases, Output, Scope, TableUse
from frazil.sql.names import position_of


@dataclass(frozen=True, slots=True)
class BoundQuery:
    tree: exp.Expr
    outputs: Sequence[Output]


@dataclass(slots=True)
class Pins:
    """One statement's tables: a snapshot of each, and every mention of them."""

    catalog: Catalog
    tables: Tables
    snapshots: dict[str, Snapshot] = field(default_factory=dict)  # by full name
    uses: list[TableUse] = field(default_factory=list)
    aliases: Aliases = field(default_factory=Aliases)
    notices: list[str] = field(default_factory=list)
    relations_bound: int = 0


@dataclass(frozen=True, slots=True)
class Context:
    """For one text: the statement's own, or that of a view."""

    pins: Pins
    script: str
    catalog_name: str
    search_path: Sequence[str]
    binder: Callable[["Context", exp.Expr, Scope], BoundQuery]
    views: tuple[str, ...] = ()  # keys of the views being expanded

    def bind_query(self, tree: exp.Expr, outer: Scope) -> BoundQuery:
        return self.binder(self, tree, outer)


_CLAUSE_NAMES = {"version": "time travel", "locks": "FOR UPDATE", "into": "SELECT INTO", "pivots": "PIVOT"}


def only_args(node: exp.Expr, *known: str) -> None:
    """sqlglot parses the clauses of every dialect. One that the binder did not look at must not slip through."""
    for key, value in node.args.items():
        if value and key not in known:
            first = value[0] if isinstance(value, list) else value
            position = position_of(first) if isinstance(first, exp.Expr) else None
            what = _CLAUSE_NAMES.get(key) or f"{key.strip('_').replace('_', ' ').upper()} here"
            raise unsupported(what, position=position or position_of(node))
