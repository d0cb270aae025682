"""What the .slt files can't show: that every way of running a pattern agrees, and the limits."""

import random

import pytest

import frazil
from frazil.sql.library.text.regexp import positions
from frazil.sql.library.text.regexp.matcher import Matcher
from frazil.sql.library.text.regexp.pattern import Pattern
from tests.support.patterns import random_pattern, random_texts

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
    with pytest.raises(frazil.Error, match="regular expression took over") as caught:
        db.sql("SELECT regexp_match(repeat('ab', 500000), '(a|ab)*')").fetchall()
    assert caught.value.sqlstate == "54000"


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
    with pytest.raises(frazil.Error) as caught:
        db.sql(f"SELECT {call}").fetchall()
    assert caught.value.sqlstate == state


def test_extras(db):
    query = r"SELECT contains(s, 'b'), ends_with(s, 'c'), regexp_extract(s, '(\d)(\d)', 2) FROM (VALUES ('b12'), ('c')) t(s)"
    assert db.sql(query).fetchall() == [(True, False, "2"), (False, True, "")]
