"""INSERT."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from frazil.catalog.catalog import Relation
from frazil.catalog.records import TableRecord
from frazil.errors import Error, State, unsupported
from frazil.formats.iceberg.append import write_manifest
from frazil.formats.iceberg.metadata import Metadata, load_metadata
from frazil.formats.iceberg.writer import TableWriter
from frazil.sql import ast, syntax
from frazil.sql.names import Name
from frazil.sql.types import Field, StructType
from frazil.statements.context import Context
from frazil.statements.outcome import Outcome
from frazil.statements.query import Rows, describe_query


def insert(context: Context, statement: ast.Insert) -> Outcome:
    context.require_writable("INSERT")
    relation = context.catalog.consistently(lambda: context.require(statement.table))
    record, position = relation.record, statement.table[0].position
    if not isinstance(record, TableRecord):
        raise Error(State.WRONG_OBJECT_TYPE, f'"{relation.name}" is a view, not a table', None, position)
    if not record.managed:
        hint = "Copy it with CREATE TABLE ... AS SELECT."
        raise unsupported(f'writing to the registered, read-only table "{relation.name}"', hint, position)
    metadata = load_metadata(context.lake.tables.storage, context.lake.tables.location_of(record))
    if context.dialect == "spark":
        statement = _with_every_column_named(context, statement, metadata.schema)
    targets = _targets(statement.columns, metadata.schema)
    return append_rows(
        context, "INSERT", relation, metadata, statement.query, targets, needs_all=bool(statement.columns)
    )


def _with_every_column_named(context: Context, statement: ast.Insert, schema: StructType) -> ast.Insert:
    query, columns, fixed = statement.query, statement.columns, [name for name, _ in statement.partition]
    if statement.by_name:
        columns = [Name(column.name, quoted=False) for column in describe_query(context, query)]
    columns = columns or [Name(f.name) for f in schema.fields if not any(name.matches([f.name]) for name in fixed)]
    if fixed:
        at = query.tree.position
        items = [syntax.Item(value) for value in (syntax.Star(at), *(value for _, value in statement.partition))]
        query = replace(
            query, tree=syntax.Query(at, syntax.Select(at, items, [syntax.Derived(at, None, query.tree, False)]))
        )
    return replace(statement, columns=[*columns, *fixed], query=query)


def append_rows(
    context: Context,
    command: str,
    relation: Relation,
    metadata: Metadata,
    query: ast.Query,
    targets: Sequence[Field],
    needs_all: bool = True,
) -> Outcome:
    """The query's columns go to `targets`, in order. The table's other columns are NULL."""
    tables, transaction = context.lake.tables, context.transaction
    with closing(Rows(context, query, targets)) as rows:
        if (width := len(rows.schema)) < len(targets) and needs_all:
            raise Error(
                State.SYNTAX_ERROR, "INSERT has more target columns than expressions", None, query.tree.position
            )
        files = TableWriter(tables.storage, metadata, transaction.files).write(rows, targets[:width])
    if files:
        earlier = transaction.appends.get(relation.key, [])
        append = write_manifest(tables.storage, metadata, files, earlier, transaction.files)
        transaction.appends[relation.key] = [*earlier, append]
    outcome = Outcome(command, rows.notices, rows.row_count)
    outcome.profile = rows.profile
    return outcome


def _targets(names: Sequence[Name], schema: StructType) -> list[Field]:
    columns = {field.name: field for field in schema.fields}
    targets: list[Field] = []
    for name in names:
        found = name.matches(columns)
        if len(found) != 1:
            raise Error(State.UNDEFINED_COLUMN, f'column "{name.text}" does not exist', None, name.position)
        if columns[found[0]] in targets:
            raise Error(State.DUPLICATE_COLUMN, f'column "{name.text}" specified more than once', None, name.position)
        targets.append(columns[found[0]])
    return targets or list(schema.fields)
