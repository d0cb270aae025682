"""SHOW and DESCRIBE."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from frazil.catalog.catalog import CATALOGS, Relation, require_catalog
from frazil.catalog.records import TableRecord, ViewRecord
from frazil.errors import Error, State
from frazil.sql import ast, settings, syntax
from frazil.sql.names import display_name, quote_text
from frazil.sql.types import BOOLEAN, STRING, Column, Field
from frazil.statements.context import Context
from frazil.statements.outcome import Outcome


def _texts(*names: str) -> tuple[Column, ...]:
    return tuple(Column(name, STRING) for name in names)


_COLUMN_FACTS = (*_texts("name", "type"), Column("nullable", BOOLEAN), *_texts("comment"))


def show_objects(context: Context, statement: ast.ShowObjects) -> Outcome:
    rows: Sequence[tuple[str, ...]]
    if statement.kind == "catalog":
        columns, rows = _texts("name"), [(name,) for name in CATALOGS]
    elif statement.kind == "namespace":
        catalog = require_catalog(statement.within[0]) if statement.within else context.state.catalog
        columns, rows = _texts("name"), [(name,) for name in context.catalog.namespaces(catalog)]
    else:
        relations = context.catalog.relations(context.namespace(statement.within))
        wanted = [relation for relation in relations if statement.kind in ("table", relation.kind)]
        columns, rows = _texts("name", "namespace", "format"), [(r.name, r.namespace.name, _format(r)) for r in wanted]
    if statement.like is not None:
        rows = [row for row in rows if _is_like(row[0], statement.like)]
    return Outcome("SHOW").with_rows(columns, rows)


def _is_like(name: str, pattern: str) -> bool:
    """Spark's `*` works as well as `%`."""
    wildcards = {"%": "*", "_": "?", "?": "[?]", "[": "[[]"}
    return fnmatchcase(name, "".join(wildcards.get(character, character) for character in pattern))


def _format(relation: Relation) -> str:
    return relation.record.format if isinstance(relation.record, TableRecord) else "view"


def show_setting(context: Context, statement: ast.ShowSetting) -> Outcome:
    if statement.name is None:
        return Outcome("SHOW").with_rows(_texts("name", "setting"), [(n, context.setting(n)) for n in settings.NAMES])
    return Outcome("SHOW").with_rows(_texts(statement.name.text), [(context.setting(statement.name.text),)])


def show_relation(context: Context, statement: ast.ShowRelation) -> Outcome:
    if view := context.temporary_view(statement.name):
        return _show_view(context, statement, view, context.state.temporary_views[view])
    relation = context.require(statement.name)
    if isinstance(relation.record, ViewRecord):
        return _show_view(context, statement, relation.full_name, relation.record)
    outcome, tables = Outcome("SHOW"), context.lake.tables
    snapshot = tables.open(relation.key, relation.record, context.transaction, outcome.notices)
    location = tables.location_of(relation.record)
    if statement.what == "columns":
        return outcome.with_rows(
            _COLUMN_FACTS, [(f.name, str(f.type), not f.required, f.doc) for f in snapshot.schema.fields]
        )
    if statement.what == "properties":
        return outcome.with_rows(_texts("key", "value"), sorted(snapshot.properties.items()))
    if statement.what == "extended":
        facts = {
            "name": relation.full_name,
            "format": relation.record.format,
            "location": location,
            "writable": str(relation.record.managed).lower(),
            "snapshot": None if snapshot.id is None else str(snapshot.id),
            "partitioning": ", ".join(snapshot.partitioning),
        }
        return outcome.with_rows(_texts("key", "value"), list(facts.items()))
    definition = f"CALL system.register_table({quote_text(relation.full_name)}, {quote_text(location)})"
    if relation.record.managed:
        definition = (
            f"CREATE TABLE {relation.full_name} (\n  " + ",\n  ".join(map(_definition, snapshot.schema.fields)) + "\n)"
        )
        if snapshot.partitioning:
            definition += f"\nPARTITIONED BY ({', '.join(snapshot.partitioning)})"
        pairs = (f"{quote_text(key)} = {quote_text(value)}" for key, value in sorted(snapshot.properties.items()))
        definition += f"\nTBLPROPERTIES ({', '.join(pairs)})"
    return outcome.with_rows(_texts("definition"), [(definition,)])


def _definition(field: Field) -> str:
    comment = "" if field.doc is None else f" COMMENT {quote_text(field.doc)}"
    return f"{display_name(field.name)} {field.type}{' NOT NULL' if field.required else ''}{comment}"


def _show_view(context: Context, statement: ast.ShowRelation, name: str, view: ViewRecord) -> Outcome:
    if statement.what == "columns":
        columns = context.planner().shape(syntax.select_all(syntax.TableName(1, None, statement.name)))
        return Outcome("SHOW").with_rows(_COLUMN_FACTS, [(c.name, str(c.type), True, None) for c in columns])
    if statement.what == "properties":
        raise Error(State.WRONG_OBJECT_TYPE, f'"{name}" is a view, not a table')
    if statement.what == "extended":
        facts = {"name": name, "format": "view", "query": view.sql}
        return Outcome("SHOW").with_rows(_texts("key", "value"), list(facts.items()))
    definition = f"CREATE VIEW {name} ({', '.join(map(display_name, view.columns))}) AS {view.sql}"
    return Outcome("SHOW").with_rows(_texts("definition"), [(definition,)])
