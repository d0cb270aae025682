"""Variants: paths, casts and comparisons, on constants and on stored columns."""

import json
import random
import struct
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

from frazil.sql.library.variant.encoding import Scalar, Tag
from tests.support.errors import fails
from tests.support.iceberg_tables import Deleter, in_every_mode, register
from tests.support.v3_tables import JSON_NULL, Table, stored_variant, struct_type, variant_type, with_id

DOCUMENT = '{"a": [10, {"b": "x"}, null], "n": null, "d": 2.50, "s": "7", "t": true, "": 1, "0": 2, "K": 3}'
SHREDDINGS = [{}, {"a": pa.int64(), "s": pa.string()}]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("v -> 'a' -> 0", "10"),
        ("v -> 'a' -> -2 ->> 'b'", "x"),
        ("v -> 'a' -> 3", None),
        ("v -> 0", None),
        ("v ->> 'a'", '[10,{"b":"x"},null]'),
        ("v #>> '{a,1,b}'", "x"),
        ("v #>> '{0}'", "2"),
        ("v #> '{a,-1}'", "null"),
        ("v #> ARRAY['a', NULL]", None),
        ("v['a'][1]['b']", '"x"'),
        ("(v).a[1].b", '"x"'),
        ("v ->> ''", "1"),
        ("v ->> 'k'", None),
        ("v ->> key", "7"),
        ("v -> 'n'", "null"),
        ("v -> 'a' -> 2", "null"),
        ("v ->> 'n'", None),
        ("ARRAY[v -> 'n' IS NULL, v -> 'z' IS NULL]", [False, True]),
        ("ARRAY[is_variant_null(v -> 'n'), is_variant_null(v -> 'z'), is_variant_null(v)]", [True, False, False]),
        ("ARRAY[typeof(v), typeof(v -> 'd'), typeof(v -> 'n'), typeof(v -> 'z')]", ["object", "numeric", "null", None]),
        ("ARRAY[v ? 'n', v ? 'z']", [True, False]),
        ("variant_array_length(v -> 'a')", 3),
        ("variant_get(v, '$.a[1][''b'']', 'string')", "x"),
        ("variant_get(v, '$.n')", "null"),
        ("variant_get(v, '$.n', 'int')", None),
        ("variant_get(v, '$.' || key, 'long')", 7),
        ("ARRAY[variant_get(v, '$.d', 'int'), (v -> 'd')::int, (v -> 's')::int, (v -> 't')::int]", [2, 3, 7, 1]),
        ("variant_get(v, '$.d', 'decimal(5,3)')", Decimal("2.500")),
        ("variant_get(v, '$.a[1]', 'struct<b: string, c: int>')", {"b": "x", "c": None}),
        ("variant_get(v, '$.a[1]', 'map<string, string>')['b']", "x"),
        ("try_variant_get(v, '$.a', 'array<int>')", [10, None, None]),
        ("try_variant_get(v, '$.a[1].b', 'int')", None),
        ("try_variant_get(v, '$.d', 'date')", None),
        ("(v -> 'd')::float8", 2.5),
        ("ARRAY[v['d'] = 2.5, 2 < v['d'], v['d'] > 2.4::float8, v['s'] = '7', v['t'] = true]", [True] * 5),
        ("ARRAY[v['s'] = 7, v['d'] <> 'x', v['n'] = 1, v['a'] < 1]", [None] * 4),
        ("ARRAY[v['K'] IN (1, 3), v['K'] BETWEEN 4 AND 5]", [True, False]),
        ("parse_json('3.0000000000000000000001') = 3", False),
        ("jsonb_array_length(v::jsonb -> 'a')", 3),
        ("""v::jsonb @> '{"d": 2.5}'""", True),
    ],
)
def test_expressions(db, expression, expected):
    from_constant = f"(SELECT parse_json('{DOCUMENT}') AS v, 's' AS key) q"
    from_column = f"(SELECT parse_json(text) AS v, key FROM (VALUES ('{DOCUMENT}', 's')) t(text, key)) q"
    for source in (from_constant, from_column):
        assert db.sql(f"SELECT {expression} FROM {source}").fetchall() == [(expected,)]


@pytest.mark.parametrize(
    ("expression", "sqlstate"),
    [
        ("parse_json('{')", "22P02"),
        ("parse_json('1e400')", "22003"),
        ("parse_json('[1]')::int", "22023"),
        ("parse_json('1')::date", "22023"),
        ("parse_json('\"2.5\"')::int", "22P02"),
        ("parse_json('3000000000')::int", "22003"),
        ("variant_get(parse_json('1'), 'a')", "22023"),
        ("variant_get(parse_json('1'), '$', 'nothing')", "42704"),
        ("variant_get(parse_json('1'), '$', random()::text)", "0A000"),
    ],
)
def test_refusals(db, expression, sqlstate):
    with fails(sqlstate):
        db.sql(f"SELECT {expression}").fetchall()


@pytest.mark.parametrize(
    "text", ["null", "-0.10", "9223372036854775807", "18446744073709551615", "9" * 38, '"é\\n"', '{"a":[null,{}]}']
)
def test_json_comes_back_exactly(db, text):
    sql = "SELECT parse_json($1), parse_json(t), t::jsonb::variant FROM (VALUES ($1::text)) q(t)"
    assert db.sql(sql, [text]).fetchall() == [(text,) * 3]


@pytest.mark.parametrize(
    ("type_", "value"),
    [
        ("bigint", -(2**63)),
        ("numeric(38,18)", Decimal("12345678901234567890.123456789012345678")),
        ("float8", 0.1),
        ("real", 1.5),
        ("boolean", False),
        ("text", '{"not": "parsed"}'),
        ("bytea", b"\0\\x\xff"),
        ("uuid", UUID(int=2**127 + 5)),
        ("date", date(1, 1, 1)),
        ("time", time(23, 59, 59, 999999)),
        ("timestamp", datetime(1969, 12, 31, 23, 59, 59, 1)),
        ("timestamptz", datetime(2024, 2, 29, 1, 2, 3, 4, UTC)),
        ("int[]", [1, None]),
    ],
)
def test_scalars_come_back_exactly(db, type_, value):
    db.sql("SET timezone = 'Asia/Kolkata'")
    sql = f"SELECT x::variant::{type_} = x FROM (VALUES ($1::{type_})) q(x)"
    assert db.sql(sql, [value]).fetchall() == [(True,)]


def test_a_part_that_is_grouped_by_can_be_cast_and_compared(db):
    sql = """SELECT v.a, v.a::int, v.a.b, count(*)
        FROM (SELECT parse_json(t) v FROM (VALUES ('{"a": 1}'), ('{"a": 1}'), ('{"a": null}'), ('{}')) q(t)) q
        GROUP BY v.a HAVING v.a = 1 OR count(*) = 1 ORDER BY v.a::int, v.a IS NULL"""
    assert db.sql(sql).fetchall() == [("1", 1, None, 2), ("null", None, None, 1), (None, None, None, 1)]


@pytest.mark.parametrize("type_", ["variant", "geometry", "geography"])
def test_our_own_tables_refuse_the_type(db, type_):
    with fails("0A000", type_):
        db.sql(f"CREATE TABLE t (v {type_})")


def test_stored_values_that_json_lacks(db, tmp_path):
    nanos = Scalar(Tag.TIMESTAMPTZ_NS, struct.pack("<q", 10**18 + 1))
    table = Table(tmp_path / "t", [(1, "v", "variant")])
    values = [{"b": [b"\1\xff"], "f": float("nan"), "s": "NaN"}, {"at": nanos}]
    table.add([with_id("v", variant_type(), 1)], [(stored_variant(value),) for value in values])
    register(db, table.commit())
    assert in_every_mode(db, "SELECT v, v['b'][0]::bytea, v['at'] > '2001-09-09 01:46:40Z'::timestamptz FROM t") == [
        ('{"b":["Af8="],"f":"NaN","s":"NaN"}', b"\1\xff", None),
        ('{"at":"2001-09-09 01:46:40.000000001+00"}', None, True),
    ]


@pytest.mark.parametrize("shredded", SHREDDINGS)
def test_a_json_null_is_not_null_wherever_it_is_stored(db, tmp_path, shredded):
    """With enough rows for the hot tier to shred them."""
    array = {"type": "list", "element-id": 3, "element": "variant", "element-required": False}
    table = Table(tmp_path / "t", [(1, "v", "variant"), (2, "l", array), (4, "s", struct_type((5, "w", "variant")))])
    type_ = variant_type(**shredded)
    fields = [with_id("v", type_, 1), with_id("l", pa.list_(with_id("element", type_, 3)), 2)]
    cells = [stored_variant(value, **shredded) for value in (None, JSON_NULL, {"a": 1}, {"a": None})]
    path = table.add(
        [*fields, with_id("s", pa.struct([with_id("w", type_, 5)]), 4)], [(c, [c], [("w", c)]) for c in cells] * 8000
    )
    register(db, Deleter(table.commit()).vectors({path: [1]}))
    rows = in_every_mode(db, "SELECT v::json::text, l[1] IS NULL, s.w IS NULL, count(*) FROM t GROUP BY ALL ORDER BY 1")
    assert rows == [
        ("null", False, False, 7999),
        ('{"a":1}', False, False, 8000),
        ('{"a":null}', False, False, 8000),
        (None, True, True, 8000),
    ]


@pytest.mark.parametrize("shredded", SHREDDINGS)
def test_random_paths_agree_with_python(db, tmp_path, shredded):
    generator, keys = random.Random(1), ["a", "s", "o", "O"]

    def document(depth, may_be_object=True):
        chance = generator.random()
        if depth < 3 and chance < 0.9 - 0.3 * depth and may_be_object:
            return {key: document(depth + 1, key in "oO") for key in generator.sample(keys, generator.randrange(5))}
        if depth < 3 and chance > 0.8:
            return [document(depth + 1, may_be_object) for _ in range(generator.randrange(3))]
        return generator.choice([1, 2**60, "x", True, *[None] * bool(depth)])

    def at(value, path):
        for step in path:
            if not isinstance(value, dict if isinstance(step, str) else list):
                return None
            try:
                value = value[step]
            except LookupError:
                return None
        return json.dumps(value, sort_keys=True, separators=(",", ":"))

    documents = [document(0) for _ in range(80)]
    table = Table(tmp_path / "t", [(1, "id", "int"), (2, "v", "variant")])
    fields = [with_id("id", pa.int32(), 1), with_id("v", variant_type(**shredded), 2)]
    table.add(fields, [(id_, stored_variant(value, **shredded)) for id_, value in enumerate(documents)])
    register(db, table.commit())
    for _ in range(12):
        paths = [generator.choices([*keys, "o", 0, -1], k=generator.randint(1, 3)) for _ in range(2)]
        first, second = ("v" + "".join(f"[{step!r}]" for step in path) for path in paths)
        expected = [(at(value, paths[0]), at(value, paths[1])) for value in documents]
        as_text = [(a, None if b in (None, "null") else b.strip('"')) for a, b in expected]
        assert in_every_mode(db, f"SELECT {first}, {second}::text FROM t ORDER BY id") == as_text, paths


def test_a_path_reads_only_its_shredded_column(db, tmp_path):
    generator, shredded = random.Random(1), SHREDDINGS[1]
    table = Table(tmp_path / "t", [(1, "v", "variant")])
    rows = [(stored_variant({"a": n, "s": generator.randbytes(500).hex()}, **shredded),) for n in range(3000)]
    table.add([with_id("v", variant_type(**shredded), 1)], rows)
    register(db, table.commit())
    db.sql("SET hot_tier = off")
    narrow = db.sql("SELECT sum((v ->> 'a')::int), max(variant_get(v, '$.a', 'int')) FROM t WHERE v.a < 5")
    wide = db.sql("SELECT max(length(v ->> 's')) FROM t")
    assert (narrow.fetchall(), wide.fetchall()) == ([(10, 4)], [(1000,)])
    assert narrow.profile["bytes_read"] * 2 < wide.profile["bytes_read"]
