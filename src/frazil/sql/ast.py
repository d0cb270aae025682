"""Statements, as the parser hands them over. `sql.syntax` has the insides of queries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from frazil.sql import syntax
from frazil.sql.names import Name, QualifiedName
from frazil.sql.script import Statement
from frazil.sql.types import Type

ObjectKind = Literal["table", "view", "namespace"]


@dataclass(frozen=True)
class Query:
    tree: syntax.Query
    source: Statement


@dataclass(frozen=True)
class Explain:
    query: Query
    analyze: bool


@dataclass(frozen=True)
class ColumnDefinition:
    name: Name
    type: Type
    required: bool
    comment: str | None


@dataclass(frozen=True)
class PartitionTerm:
    column: Name
    transform: str = "identity"
    width: int = 0


@dataclass(frozen=True)
class CreateTable:
    name: QualifiedName
    if_not_exists: bool
    columns: Sequence[ColumnDefinition]
    partitioning: Sequence[PartitionTerm]
    properties: Mapping[str, str]
    location: str | None
    query: Query | None
    or_replace: bool = False
    must_exist: bool = False


@dataclass(frozen=True)
class CreateView:
    name: QualifiedName
    if_not_exists: bool
    or_replace: bool
    columns: Sequence[Name]
    query: Query
    temporary: bool = False


@dataclass(frozen=True)
class CreateNamespace:
    name: QualifiedName
    if_not_exists: bool


@dataclass(frozen=True)
class Drop:
    kind: ObjectKind
    names: Sequence[QualifiedName]
    if_exists: bool
    cascade: bool


@dataclass(frozen=True)
class Insert:
    table: QualifiedName
    columns: Sequence[Name]
    query: Query
    by_name: bool = False
    partition: Sequence[tuple[Name, syntax.Expression]] = ()  # values for every row


@dataclass(frozen=True)
class Call:
    name: QualifiedName
    arguments: Sequence[tuple[Name | None, syntax.Expression]]


@dataclass(frozen=True)
class ShowObjects:
    kind: ObjectKind | Literal["catalog"]
    within: QualifiedName
    like: str | None


@dataclass(frozen=True)
class ShowRelation:
    what: Literal["columns", "extended", "definition", "properties"]
    name: QualifiedName


@dataclass(frozen=True)
class ShowSetting:
    name: Name | None  # None for all


@dataclass(frozen=True)
class SetSetting:
    name: Name | None  # None resets all
    value: str | None  # None resets


@dataclass(frozen=True)
class Advice:
    """Spark's CACHE, UNCACHE, REFRESH and the like. The caches here look after themselves."""

    command: str
    relation: QualifiedName = ()  # must exist


@dataclass(frozen=True)
class Use:
    namespace: QualifiedName


@dataclass(frozen=True)
class Begin:
    read_only: bool


@dataclass(frozen=True)
class End:
    commit: bool


Parsed = (
    Query
    | Explain
    | CreateTable
    | CreateView
    | CreateNamespace
    | Drop
    | Insert
    | Call
    | ShowObjects
    | ShowRelation
    | ShowSetting
    | SetSetting
    | Advice
    | Use
    | Begin
    | End
)
