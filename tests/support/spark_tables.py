"""The Iceberg tables that Spark writes. A script is Spark SQL, with `$t` for the table, and Java calls."""

import struct
from datetime import datetime
from typing import NamedTuple


class Java(NamedTuple):
    """A method of `JavaTable`. A table that Java creates is read by Java too."""

    method: str
    arguments: tuple


class Rows(NamedTuple):
    columns: list[str]
    rows: list[dict]


class Recording(NamedTuple):
    location: str
    versions: dict[int | str | None, Rows]  # by snapshot id, by branch or tag, and the current one
    times: dict[datetime, int]
    metadata: dict[str, Rows]
    partition_sources: list[str]
    file_kinds: set[str]


FORMATS = ("parquet", "orc", "avro")
METADATA_TABLES = (
    *("snapshots", "history", "refs", "metadata_log_entries", "manifests"),
    *("files", "delete_files", "entries", "partitions"),
)
WITH_METADATA = ("vectors", "equality_deletes_parquet", "spec_evolution", "refs")

_SCALARS = """id INT, flag BOOLEAN, small INT, big BIGINT, f FLOAT, d DOUBLE, price DECIMAL(9, 2), wide DECIMAL(38, 10),
    born DATE, seen TIMESTAMP, wall TIMESTAMP_NTZ, name STRING, bytes BINARY"""
_SCALAR_ROWS = [
    "1, true, 1, 1, 1.5, 2.25, 12.50, 1.0000000001, DATE'2024-02-29', TIMESTAMP'2024-02-29 23:59:59.999999', "
    "TIMESTAMP_NTZ'2024-03-01 00:00:00', 'Tromsø', X'00FF10'",
    "2, false, -1, -1, -1.5, -1E300, -0.01, -1234567890123456789012345678.0123456789, DATE'1969-12-31', "
    "TIMESTAMP'1969-12-31 23:59:59.999999', TIMESTAMP_NTZ'1969-12-31 22:59:58.5', 'a/b c=%', X'FFFFFF'",
    "3, true, 2147483647, 9223372036854775807, float('NaN'), double('Infinity'), 9999999.99, 0, DATE'9999-12-31', "
    "TIMESTAMP'2261-01-01 00:00:00', TIMESTAMP_NTZ'9999-12-31 23:59:59.999999', '😀😀😀 and more than sixteen', X'00'",
    "4, false, -2147483640, -9223372036854775800, 0, double('NaN'), -9999999.00, 10, DATE'1500-01-01', "
    "TIMESTAMP'1900-01-01 00:00:00', TIMESTAMP_NTZ'1583-01-01 01:02:03', '', X''",
    "5, true, 10, 10, 0.1, 0.1, 0.10, 0.0000000010, DATE'1970-01-01', TIMESTAMP'1970-01-01 00:00:00', "
    "TIMESTAMP_NTZ'1970-01-01 00:00:00', 'Tr', X'00FF'",
    "6" + ", NULL" * 12,
]
_NESTED = "tags ARRAY<STRING>, scores MAP<STRING, INT>, home STRUCT<city: STRING, visits: ARRAY<STRUCT<day: DATE>>>"
_NESTED_ROWS = [
    "array('a', NULL), map('x', 1, 'y', NULL), struct('Oslo', array(struct(DATE'2020-01-01'), NULL))",
    "array(), map(), struct(NULL, array())",
    "NULL, NULL, NULL",
]
_MOMENTS = ("born", "seen", "wall")
_TRUNCATED = ("small", "big", "price", "wide", "name", "bytes")
_TRANSFORMS = {
    "identity": ("{}", ("flag", "f", "d", *_TRUNCATED, *_MOMENTS)),
    "bucket": ("bucket(7, {})", (*_TRUNCATED, *_MOMENTS)),
    "truncate": ("truncate(2, {})", _TRUNCATED),
    **{unit: (unit + "({})", _MOMENTS) for unit in ("year", "month", "day")},
    "hour": ("hour({})", _MOMENTS[1:]),
}

_JAVA_COLUMNS = {"id": "int", "clock": "time", "key": "uuid", "code": "fixed[3]"}
_JAVA_COLUMNS |= {"wall": "timestamp_ns", "seen": "timestamptz_ns"}
_JAVA_ROWS = [
    (1, "23:59:59.999999", "f79c3e09-677c-4bbd-a479-3f349cb785e7", b"\0\1\2", "2024-02-29T23:59:59.999999999"),
    (2, "00:00", "00000000-0000-0000-0000-000000000001", b"\xff\xff\xff", "1969-12-31T22:59:58.999999999"),
    (3, "12:30:01.5", "7fffffff-ffff-ffff-ffff-ffffffffffff", b"abc", "1970-01-01T00:00:00.000000001"),
    (4, "12:30:01.5", "80000000-0000-0000-0000-000000000000", b"abd", "2262-01-01T01:00"),
]
_JAVA_ROWS = [*((*row, f"{row[-1]}Z") for row in _JAVA_ROWS), (5, *[None] * 5)]
_JAVA_TRANSFORMS = {"identity": list(_JAVA_COLUMNS)[1:], "bucket[7]": list(_JAVA_COLUMNS)[1:]}
_JAVA_TRANSFORMS |= dict.fromkeys(("year", "month", "day", "hour"), ("wall", "seen"))
# With no column bounds, only partition values can prune.
_NO_BOUNDS = {"write.metadata.metrics.default": "none"}
_ON_READ = {f"write.{statement}.mode": "merge-on-read" for statement in ("delete", "update", "merge")}


def _create(columns: str, version: int, partitioning: str = "", properties: dict[str, str] | None = None) -> str:
    pairs = ", ".join(f"'{key}'='{value}'" for key, value in {"format-version": version, **(properties or {})}.items())
    layout = partitioning and f"PARTITIONED BY ({partitioning})"
    return f"CREATE TABLE $t ({columns}) USING iceberg {layout} TBLPROPERTIES ({pairs})"


def _insert(rows: list[str]) -> str:
    return "INSERT INTO $t VALUES " + ", ".join(f"({row})" for row in rows)


def _in_format(name: str) -> dict[str, str]:
    return {"write.format.default": name}


def _people(start: int, end: int, table: str = "$t") -> str:
    return f"INSERT INTO {table} SELECT id, 'c' || id % 3, nullif(id % 7, 0) FROM range({start}, {end}, 1, 1)"


_PEOPLE = "id INT, city STRING, score INT"
_COMPACT = "CALL system.rewrite_data_files(table => '$t', options => map('rewrite-all', 'true'))"
_CHANGES = [
    _people(0, 60),
    "DELETE FROM $t WHERE id % 5 = 0",
    "UPDATE $t SET score = -id, city = 'c1' WHERE id % 4 = 1",
    """MERGE INTO $t t USING (SELECT id FROM range(50, 70)) s ON t.id = s.id WHEN MATCHED AND t.id % 2 = 0 THEN DELETE
        WHEN MATCHED THEN UPDATE SET score = 100
        WHEN NOT MATCHED THEN INSERT (id, city, score) VALUES (s.id, NULL, 0)""",
]


def _all_types(file_format: str, version: int) -> list:
    return [
        _create(f"{_SCALARS}, {_NESTED}", version, "", _in_format(file_format) | _ON_READ),
        _insert([f"{row}, {_NESTED_ROWS[number % 3]}" for number, row in enumerate(_SCALAR_ROWS)]),
        "UPDATE $t SET name = 'changed' WHERE id IN (1, 4)",
        "DELETE FROM $t WHERE id = 2",
    ]


def _equality_deletes(file_format: str) -> list:
    return [
        _create(_PEOPLE, 2, "city", _in_format(file_format) | _ON_READ),
        _people(0, 30),
        Java("delete_equal", (["id"], [1, 2, 3])),
        _people(2, 4),  # newer than the deletes, so they stay
        "DELETE FROM $t WHERE id = 4",
        Java("delete_equal", (["city", "score"], [5, 7])),  # the score of 7 is NULL
    ]


def _evolving_schema(file_format: str) -> list:
    columns = "id INT, n INT, f FLOAT, price DECIMAL(5, 2), old STRING, home STRUCT<a: INT, b: STRING>"
    return [
        _create(f"{columns}, stops ARRAY<STRUCT<x: INT>>", 2, "n", _in_format(file_format)),
        _insert(["1, 7, 0.1, 1.25, 'first', struct(1, 'b'), array(struct(1))", "2, 8, NULL, NULL, NULL, NULL, NULL"]),
        *(f"ALTER TABLE $t ALTER COLUMN {c}" for c in ("n TYPE BIGINT", "f TYPE DOUBLE", "price TYPE DECIMAL(20, 2)")),
        "ALTER TABLE $t RENAME COLUMN old TO renamed",
        "ALTER TABLE $t DROP COLUMN home.b",
        "ALTER TABLE $t ADD COLUMNS (old STRING, home.b DATE, stops.element.y STRING)",
        _insert(["3, 5000000000, 0.1, 123456.25, 'r', struct(2, DATE'2020-01-01'), array(struct(2, 'y')), 'second'"]),
        "ALTER TABLE $t ALTER COLUMN old FIRST",
        "ALTER TABLE $t DROP COLUMN renamed",
    ]


def _defaults(file_format: str) -> list:
    defaults = {"string": "none", "date": "2020-02-29", "timestamptz": "2020-01-01T01:02:03.5+00:00"}
    return [
        _create("id INT, home STRUCT<a: INT>", 3, "", _in_format(file_format)),
        _insert(["1, struct(1)", "2, NULL"]),
        *(Java("add_column", (None, f"a_{type_}", type_, default)) for type_, default in defaults.items()),
        Java("add_column", (None, "price", "decimal(4,2)", "12.50")),
        Java("add_column", ("home", "city", "string", "Oslo")),
        _insert(["3, struct(3, NULL), NULL, NULL, NULL, NULL", "4, struct(4, 'Rome'), 'x', DATE'2000-01-01', NULL, 1"]),
    ]


def _variants(properties: dict[str, str]) -> list:
    documents = [
        '{"a": 1, "b": {"c": "x", "d": [1, 2]}}',
        '{"a": 2, "b": {"c": "y"}, "e": 1.50}',
        '{"a": 300000, "b": null}',
        '{"a": "text", "é": true}',
        '[1, "two", {"a": 3}, null]',
        *("{}", "null", "1e300", '"a string"', "12345678901234567890.5"),
    ]
    typed = "to_variant_object(named_struct('a', 7L, 'on', DATE'2024-02-29', 'bytes', X'01FF'))"
    return [
        _create("id INT, v VARIANT", 3, "", properties | _ON_READ),
        _insert([*(f"{number}, parse_json('{text}')" for number, text in enumerate(documents)), "10, NULL"]),
        _insert([f"11, {typed}", """12, parse_json('{"a": 9}')"""]),
        "DELETE FROM $t WHERE id = 1",
    ]


def _shapes() -> list:
    def row(number: int, kind: int, counts: tuple[int, ...], *coordinates: float) -> str:
        wkb = struct.pack(f"<BI{len(counts)}I{len(coordinates)}d", 1, kind, *counts, *coordinates).hex()
        return f"{number}, st_setsrid(st_geomfromwkb(X'{wkb}'), 4326), st_geogfromwkb(X'{wkb}')"

    return [
        _create("id INT, shape GEOMETRY(4326), place GEOGRAPHY(4326)", 3, "", _ON_READ),
        _insert([row(1, 1, (), 1, 2), row(2, 2, (2,), 0, 0, 3.5, 4), "3, NULL, NULL"]),
        _insert([row(4, 3, (1, 4), 10, 10, 20, 10, 20, 20, 10, 10), row(5, 1, (), 15, 12)]),
        _insert([row(6, 1, (), 179, -5), row(7, 1, (), -179, 5)]),
        "DELETE FROM $t WHERE id = 5",
    ]


def _java_types(transforms: dict[str, str], properties: dict[str, str]) -> list:
    return [
        Java("create", (_JAVA_COLUMNS, transforms, {"format-version": "3", **properties})),
        Java("append", (_JAVA_ROWS,)),
    ]


SCRIPTS = {
    "vectors": [_create(_PEOPLE, 3, "city", _ON_READ), *_CHANGES, _COMPACT, "UPDATE $t SET score = 1 WHERE id < 9"],
    "copy_on_write": [_create(_PEOPLE, 3, "bucket(2, id)"), *_CHANGES],
    "position_deletes": [_create(_PEOPLE, 2, "city", _ON_READ | {"write.delete.granularity": "partition"}), *_CHANGES],
    "upgraded": [
        _create(_PEOPLE, 1, "city, bucket(2, id)", _ON_READ | {"write.delete.granularity": "partition"}),
        _people(0, 20),
        "ALTER TABLE $t DROP PARTITION FIELD bucket(2, id)",  # in v1, this leaves the void transform
        _people(20, 40),
        "ALTER TABLE $t SET TBLPROPERTIES ('format-version'='2')",
        "DELETE FROM $t WHERE id % 5 = 0",
        "ALTER TABLE $t SET TBLPROPERTIES ('format-version'='3')",
        "UPDATE $t SET score = -1 WHERE id IN (1, 21)",
        Java("delete_equal", (["id"], [22])),
        "CALL system.rewrite_manifests('$t')",
        _COMPACT,
    ],
    "spec_evolution": [
        _create(_PEOPLE, 2, "", _ON_READ),
        _people(0, 10),
        "ALTER TABLE $t ADD PARTITION FIELD city",
        _people(10, 20),
        "ALTER TABLE $t DROP PARTITION FIELD city",
        Java("delete_equal", (["id"], [1, 11])),  # unpartitioned, so it reaches every partition
        "ALTER TABLE $t ADD PARTITION FIELD truncate(10, id)",
        _people(20, 40),
        "DELETE FROM $t WHERE id % 6 = 0",
    ],
    "refs": [
        _create(_PEOPLE, 3, "", _ON_READ),
        _people(0, 5),
        "ALTER TABLE $t CREATE TAG v1 RETAIN 3650 DAYS",
        "ALTER TABLE $t CREATE BRANCH audit WITH SNAPSHOT RETENTION 5 SNAPSHOTS",
        _people(5, 10),
        _people(100, 105, "$t.branch_audit"),
        "DELETE FROM $t.branch_audit WHERE id = 1",
        "CALL system.rollback_to_snapshot('$t', $first)",
        _people(10, 15),
        "ALTER TABLE $t ADD COLUMN later STRING",  # a branch shows it, and a tag does not
    ],
    **{f"types_{name}_v3": _all_types(name, 3) for name in FORMATS},
    **{f"types_{name}_v2": _all_types(name, 2) for name in FORMATS[1:]},
    **{f"equality_deletes_{name}": _equality_deletes(name) for name in FORMATS},
    **{f"schema_evolution_{name}": _evolving_schema(name) for name in FORMATS},
    # In ORC, Iceberg's runtime can't read defaults, and fails to write Spark's variants.
    **{f"defaults_{name}": _defaults(name) for name in ("parquet", "avro")},
    **{f"variant_{name}": _variants(_in_format(name)) for name in ("parquet", "avro")},
    "variant_shredded": _variants({"write.parquet.shred-variants": "true"}),
    "shapes": _shapes(),  # it writes Spark's shapes only in Parquet
    **{
        f"by_{name}": [_create(_SCALARS, 2, ", ".join(map(form.format, columns)), _NO_BOUNDS), _insert(_SCALAR_ROWS)]
        for name, (form, columns) in _TRANSFORMS.items()
    },
    **{
        f"java_{name}": [*_java_types({}, _in_format(name)), Java("delete_equal", (["code", "wall", "clock"], [3]))]
        for name in FORMATS
    },
    **{
        f"java_by_{transform.partition('[')[0]}": _java_types(dict.fromkeys(columns, transform), _NO_BOUNDS)
        for transform, columns in _JAVA_TRANSFORMS.items()
    },
}
