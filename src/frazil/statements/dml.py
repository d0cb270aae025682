"""INSERT."""

from collections.abc import Sequence
from contextlib import closing

from sqlglot import exp

from frazil.catalog.catalog import Relation
from frazil.catalog.records import TableRecord
from frazil.errors import Error, State, unsupported
from frazil.formats.iceberg.append import write_manifest
from frazil.formats.iceberg.metadata import Metadata, load_metadata
from frazil.formats.iceberg.writer import TableWriter
from frazil.sql import ast
from frazil.sql.names import Name
from frazil.sql.parameters import substitute
from frazil.sql.script import Statement
from frazil.sql.types import Field, StructType
from frazil.statements.assignment import assigned, check_assignable, has_struct
from frazil.statements.context import Context
from frazil.statements.outcome import Outcome
from frazil.statements.query import Rows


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
    targets = _targets(statement.columns, metadata.schema)
    tree, source = substitute(statement.query.tree.copy(), context.parameters), statement.query.source
    if isinstance(tree, exp.Values):
        _cast_cells(tree, targets)
    if isinstance(tree, exp.Values) and not any(has_struct(target.type) for target in targets):
        width = len(tree.expressions[0].expressions)  # a long list is not worth binding twice
    else:
        given = context.planner().shape(tree, source.script)
        width = len(given)
        for column, target in zip(given, targets, strict=False):
            check_assignable(column.type, target.type, target.name)
    if width > len(targets) or (statement.columns and width < len(targets)):
        more = "expressions than target columns" if width > len(targets) else "target columns than expressions"
        raise Error(State.SYNTAX_ERROR, f"INSERT has more {more}", None, source.tokens[0].start + 1)
    return append_rows(context, "INSERT", relation, metadata, tree, source, targets[:width])


def append_rows(
    context: Context,
    command: str,
    relation: Relation,
    metadata: Metadata,
    tree: exp.Expr,
    source: Statement,
    targets: Sequence[Field],
) -> Outcome:
    """The query's columns go to `targets`, in order. The table's other columns are NULL."""
    tables, transaction = context.lake.tables, context.transaction
    with closing(Rows(context, tree, source, [field.type for field in targets])) as rows:
        files = TableWriter(tables.storage, metadata, transaction.files).write(rows, targets)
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


def _cast_cells(values: exp.Values, targets: Sequence[Field]) -> None:
    """Each cell is converted for its column by itself: brought to a type in common first, they could lose digits."""
    for row in values.expressions:
        cells = [assigned(cell, target) for cell, target in zip(row.expressions, targets, strict=False)]
        row.set("expressions", [*cells, *row.expressions[len(cells) :]])
