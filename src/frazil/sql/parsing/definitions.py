"""CREATE and DROP, in the syntax of Iceberg's Spark SQL."""

from dataclasses import replace

from frazil.errors import Error, State, unsupported
from frazil.sql import ast
from frazil.sql.names import Name, dotted
from frazil.sql.parsing import queries
from frazil.sql.parsing.reader import Reader
from frazil.sql.parsing.type_syntax import type_name

NAMESPACE_WORDS = ("NAMESPACE", "SCHEMA", "DATABASE")
_CONSTRAINTS = ("PRIMARY KEY", "FOREIGN KEY", "UNIQUE", "CHECK", "CONSTRAINT", "REFERENCES", "DEFAULT", "GENERATED")
_TIME_TRANSFORMS = {"date": "day", "date_hour": "hour"} | {
    spelling: unit for unit in ("year", "month", "day", "hour") for spelling in (unit, f"{unit}s")
}


def parse_query(reader: Reader) -> ast.Query:
    """The query that ends a statement."""
    source = reader.rest()
    return ast.Query(queries.query(reader), source)


def parse_create(reader: Reader) -> ast.Parsed:
    or_replace = bool(reader.accept("OR REPLACE"))
    temporary = reader.is_spark and bool(reader.accept("TEMP VIEW", "TEMPORARY VIEW"))
    kind = "view" if temporary else _object_kind(reader, "CREATE")
    if or_replace and kind != "view" and not (kind == "table" and reader.is_spark):
        raise unsupported(f"CREATE OR REPLACE {kind.upper()}")
    if_not_exists = bool(reader.accept("IF NOT EXISTS"))
    name = _new_name(reader)
    if kind == "namespace":
        return ast.CreateNamespace(name, if_not_exists)
    if kind == "table":
        return replace(_create_table(reader, name, if_not_exists), or_replace=or_replace)
    columns = reader.bracketed(reader.name) if reader.sees("(") else []
    reader.expect("AS")
    return ast.CreateView(name, if_not_exists, or_replace, columns, parse_query(reader), temporary)


def parse_replace_table(reader: Reader) -> ast.CreateTable:
    return replace(_create_table(reader, _new_name(reader), False), or_replace=True, must_exist=True)


def _new_name(reader: Reader) -> tuple[Name, ...]:
    *namespace, name = reader.qualified_name()
    return *namespace, replace(name, text=name.text.lower()) if reader.is_spark else name  # as its catalog stores them


def parse_drop(reader: Reader) -> ast.Drop:
    kind = _object_kind(reader, "DROP")
    if_exists = bool(reader.accept("IF EXISTS"))
    names = reader.separated(reader.qualified_name)
    if reader.sees("PURGE") or (kind != "namespace" and reader.sees("CASCADE")):
        raise unsupported(f"DROP {kind.upper()} ... {reader.take().text.upper()}")
    return ast.Drop(kind, names, if_exists, reader.accept("CASCADE", "RESTRICT") == "CASCADE")


def _object_kind(reader: Reader, verb: str) -> ast.ObjectKind:
    if reader.accept("TABLE"):
        return "table"
    if reader.accept("VIEW"):
        return "view"
    if reader.accept(*NAMESPACE_WORDS):
        return "namespace"
    others = ("TEMP", "TEMPORARY", "MATERIALIZED", "EXTERNAL", "UNLOGGED", "UNIQUE", "INDEX", "CATALOG", "FUNCTION")
    if word := reader.accept(*others, "SEQUENCE", "TYPE", "EXTENSION", "ROLE", "USER"):
        raise unsupported(f"{verb} {word}")
    raise reader.error("Expected TABLE, VIEW or NAMESPACE.")


def _create_table(reader: Reader, name: tuple[Name, ...], if_not_exists: bool) -> ast.CreateTable:
    columns = reader.bracketed(lambda: _column(reader)) if reader.sees("(") else []
    partitioning: list[ast.PartitionTerm] = []
    properties: dict[str, str] = {}
    location = None
    while clause := reader.accept("USING", "PARTITIONED BY", "TBLPROPERTIES", "LOCATION", "COMMENT"):
        if clause == "USING":
            if (provider := reader.keyword()).text != "iceberg":
                raise unsupported(f"creating a {provider.text} table", "Leave out USING.", provider.position)
        elif clause == "PARTITIONED BY":
            partitioning += reader.bracketed(lambda: _partition_term(reader, columns))
        elif clause == "TBLPROPERTIES":
            properties.update(reader.bracketed(lambda: _property(reader)))
        elif clause == "LOCATION":
            location = reader.string()
        else:
            properties["comment"] = reader.string()
    query = parse_query(reader) if reader.accept("AS") or (reader.is_spark and reader.sees("SELECT", "WITH")) else None
    if not columns and not query:
        raise reader.error("Expected a list of columns, or AS and a query.")
    if columns and query:
        raise Error(
            State.SYNTAX_ERROR, "CREATE TABLE AS takes its columns from the query", None, columns[0].name.position
        )
    return ast.CreateTable(name, if_not_exists, columns, partitioning, properties, location, query)


def _column(reader: Reader) -> ast.ColumnDefinition:
    _refuse_constraint(reader)
    name = reader.name()
    type_ = type_name(reader).type
    required, comment = False, None
    while option := reader.accept("NOT NULL", "NULL", "COMMENT"):
        required |= option == "NOT NULL"
        comment = reader.string() if option == "COMMENT" else comment
    _refuse_constraint(reader)
    return ast.ColumnDefinition(name, type_, required, comment)


def _refuse_constraint(reader: Reader) -> None:
    position = reader.position
    if constraint := reader.accept(*_CONSTRAINTS):
        raise unsupported(f"{constraint} in a table definition", position=position)


def _partition_term(reader: Reader, columns: list[ast.ColumnDefinition]) -> ast.PartitionTerm:
    if reader.is_spark and reader.peek().word not in ("(", ",", ")", "."):
        columns.append(_column(reader))  # as in Hive, it is defined here
        return ast.PartitionTerm(columns[-1].name)
    if reader.peek().word != "(":
        return ast.PartitionTerm(reader.name())
    first, _ = reader.keyword(), reader.take()
    if first.text in _TIME_TRANSFORMS:
        term = ast.PartitionTerm(reader.name(), _TIME_TRANSFORMS[first.text])
    elif first.text in ("bucket", "truncate"):
        column = reader.name() if reader.is_spark and reader.sees_name() else None  # either may come first
        if column:
            reader.expect(",")
        width = reader.integer()
        if not 0 < width < 2**31:
            raise Error(
                State.INVALID_PARAMETER_VALUE, f"{first.text} needs a positive 32-bit width", None, first.position
            )
        if not column:
            reader.expect(",")
        term = ast.PartitionTerm(column or reader.name(), first.text, width)
    else:
        hint = "Use year, month, day, hour, bucket or truncate."
        raise Error(State.UNDEFINED_FUNCTION, f'unknown partition transform "{first.text}"', hint, first.position)
    reader.expect(")")
    return term


def _property(reader: Reader) -> tuple[str, str]:
    if reader.is_spark and reader.sees_name():
        key = dotted(reader.qualified_name())
    else:
        key = reader.take().text if reader.sees_string() else reader.string()
    reader.accept("=")
    if reader.sees_string():
        return key, reader.string()
    return key, (reader.accept("TRUE", "FALSE") or str(reader.integer())).lower()
