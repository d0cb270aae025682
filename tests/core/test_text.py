"""What the .slt files can't show: that every way of running a pattern agrees, and the limits."""

import random

import pyarrow as pa
import pytest

from frazil.sql.library.text.regexp import positions
from frazil.sql.library.text.regexp.matcher import Matcher
from frazil.sql.library.text.regexp.pattern import Pattern
from tests.support.errors import fails
from tests.support.iceberg_tables import register
from tests.support.patterns import random_pattern, random_texts
from tests.support.warehouse import write_table

CALLS = [
    "s ~* {}",
    "regexp_match(s, {})",
    "regexp_count(s, {}, 1, 'n')",
    "regexp_split_to_array(s, {})",
    r"regexp_replace(s, {}, '<\1|\&|\2>', 'g')",
]


def test_a_portable_pattern_matches_as_our_own_matcher_does():
    chance = random.Random(1)
    patterns = [Pattern(random_pattern(chance), "") for _ in range(600)]
    portable = [pattern for pattern in patterns if pattern.is_portable]
    assert 100 < len(portable) < 500
    for pattern in portable:
        for text in random_texts(chance, 20):
            assert next(pattern.matches(text), None) == Matcher(pattern.root, text, False).search(0)


def test_a_constant_pattern_gives_what_one_from_a_column_does(db):
    chance = random.Random(2)
    for _ in range(30):
        pattern = random_pattern(chance)
        pairs = ", ".join(f"{call.format('$1')}, {call.format('p')}" for call in CALLS)
        query = f"SELECT {pairs} FROM unnest($2::text[]) t(s), (VALUES ($1)) u(p)"
        rows = db.sql(query, [pattern, random_texts(chance, 20)]).fetchall()
        assert [row[::2] for row in rows] == [row[1::2] for row in rows], pattern


def test_a_slow_match_is_stopped(db, monkeypatch):
    monkeypatch.setattr(positions, "MAX_SECONDS", 0.05)
    with fails("54000", "regular expression took over"):
        db.sql("SELECT regexp_match(repeat('ab', 500000), '(a|ab)*')").fetchall()


@pytest.mark.parametrize(
    ("call", "state"),
    [
        ("'a' ~ (repeat('(', 41) || repeat(')', 41))", "54000"),
        ("'a' ~ repeat('a', 100001)", "54000"),
        ("format('%300000000s', 'a')", "54000"),
        ("to_char(1, repeat('9', 901))", "54000"),
        ("convert_to('a', 'SJIS')", "0A000"),
        ("to_ascii('a')", "0A000"),
    ],
)
def test_refusals(db, call, state):
    with fails(state):
        db.sql(f"SELECT {call}").fetchall()


def test_extras(db):
    query = r"""SELECT contains(s, 'b'), ends_with(s, 'c'), regexp_extract(s, '(\d)(\d)', 2)
        FROM (VALUES ('b12'), ('c')) t(s)"""
    assert db.sql(query).fetchall() == [(True, False, "2"), (False, True, "")]


def test_fixed_is_bytea_of_one_length(db, catalog):
    table = write_table(catalog, "t", pa.table({"f": pa.array([b"\1\2", b"ab", None], pa.binary(2))}))
    register(db, table.metadata_location)
    assert db.sql(r"SELECT f || '\x03', length(f) FROM t WHERE f = '\x0102'").fetchall() == [(b"\1\2\3", 2)]
    assert db.sql(r"SELECT count(*) FROM t WHERE f IN ('ab', '\x01') OR f < '\x02'").fetchall() == [(2,)]
    beyond = db.sql("SELECT f FROM t WHERE f = 'zz'")
    assert (beyond.fetchall(), beyond.profile["files_read"]) == ([], 0)
    db.sql("CREATE TABLE u AS SELECT f FROM t")
    db.sql("INSERT INTO u VALUES ('cd'), ('ef'::bytea)")
    assert db.sql("SELECT f FROM u WHERE f > 'b' ORDER BY f").fetchall() == [(b"cd",), (b"ef",)]
    with fails("22026"):
        db.sql("INSERT INTO u SELECT f || f FROM t")
