"""Types as users write them, and as DuckDB needs them written."""

from sqlglot import exp

from frazil.errors import Error, State, unsupported
from frazil.sql.names import Name, quote_name
from frazil.sql.types import MAX_PRECISION, Field, Kind, ListType, MapType, Primitive, StructType, Type, children

# A numeric with no precision is unbounded in PostgreSQL; here it needs a fixed scale.
BARE_NUMERIC = Primitive(Kind.DECIMAL, MAX_PRECISION, 10)

_WRITTEN = {
    Kind.BOOLEAN: "BOOLEAN",
    Kind.SMALLINT: "SMALLINT TINYINT",
    Kind.INT: "INT",
    Kind.LONG: "BIGINT",
    Kind.FLOAT: "FLOAT",
    Kind.DOUBLE: "DOUBLE",
    Kind.DATE: "DATE",
    Kind.TIME: "TIME",
    Kind.TIMESTAMP: "TIMESTAMP TIMESTAMPNTZ DATETIME",
    Kind.TIMESTAMPTZ: "TIMESTAMPTZ TIMESTAMPLTZ",
    Kind.INTERVAL: "INTERVAL",
    Kind.STRING: "TEXT VARCHAR CHAR BPCHAR NAME NVARCHAR NCHAR",
    Kind.UUID: "UUID",
    Kind.BINARY: "VARBINARY BINARY BLOB",
    Kind.JSON: "JSON JSONB",
}
_KINDS = {exp.DataType.Type[name]: kind for kind, names in _WRITTEN.items() for name in names.split()}
_DUCKDB = {
    Kind.FLOAT: "FLOAT",
    Kind.DOUBLE: "DOUBLE",
    Kind.TIMESTAMPTZ: "TIMESTAMP WITH TIME ZONE",
    Kind.STRING: "VARCHAR",
    Kind.CHAR: "VARCHAR",
    Kind.JSONB: "VARCHAR",
    Kind.BINARY: "BLOB",
    Kind.FIXED: "BLOB",
    Kind.GEOGRAPHY: "GEOMETRY",
    Kind.UNKNOWN: "INTEGER",
}


def declared_type(node: exp.Expr, position: int | None) -> Type:
    """Nested fields come back with id 0: a table numbers them when it is made."""
    if not isinstance(node, exp.DataType) or node.this is exp.DataType.Type.USERDEFINED:
        raise Error(State.UNDEFINED_OBJECT, f'type "{node.sql("postgres").lower()}" does not exist', None, position)
    parts = node.expressions

    def part(name: str, written: exp.Expr) -> Field:
        return Field(0, name, declared_type(written, position), required=name == "key")

    if isinstance(node.this, exp.Interval):
        raise unsupported("an interval type with fields", position=position)
    if node.this in _KINDS:
        return Primitive(_KINDS[node.this])
    if node.this is exp.DataType.Type.DECIMAL:
        return _decimal([parameter.name for parameter in parts], position)
    if node.this is exp.DataType.Type.ARRAY and len(parts) == 1:
        return ListType(part("element", parts[0]))
    if node.this is exp.DataType.Type.MAP and len(parts) == 2:
        return MapType(part("key", parts[0]), part("value", parts[1]))
    if node.this is exp.DataType.Type.STRUCT and parts and all(isinstance(p, exp.ColumnDef) for p in parts):
        if any(field.args.get("constraints") for field in parts):
            raise unsupported("a constraint or comment on a struct's field", position=position)
        fields = (Field(0, Name.of(field.this).text, declared_type(field.args["kind"], position)) for field in parts)
        return StructType(tuple(fields))
    raise unsupported(f"the type {node.sql('postgres').lower()}", position=position)


def _decimal(digits: list[str], position: int | None) -> Primitive:
    if not digits:
        return BARE_NUMERIC
    precision, scale = (int(text) if text.isdecimal() else -1 for text in (*digits, "0")[:2])
    if not (0 < precision <= MAX_PRECISION and 0 <= scale <= precision):
        message = f"numeric precision must be from 1 to {MAX_PRECISION}, and its scale from 0 to the precision"
        raise Error(State.INVALID_PARAMETER_VALUE, message, position=position)
    return Primitive(Kind.DECIMAL, precision, scale)


def duckdb_type(type_: Type, uuid_as: str = "UUID") -> str:
    parts = [duckdb_type(child.type, uuid_as) for child in children(type_)]
    match type_:
        case StructType(fields):
            return (
                "STRUCT("
                + ", ".join(f"{quote_name(f.name)} {part}" for f, part in zip(fields, parts, strict=True))
                + ")"
            )
        case ListType():
            return f"{parts[0]}[]"
        case MapType():
            return f"MAP({', '.join(parts)})"
    if type_.kind is Kind.DECIMAL:
        return f"DECIMAL({type_.precision},{type_.scale})"
    return uuid_as if type_.kind is Kind.UUID else _DUCKDB.get(type_.kind) or type_.kind.value.upper()
