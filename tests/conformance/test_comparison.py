"""The comparison behind every .slt file tells apart what a user could."""

import pytest
from psycopg.postgres import types

from tests.support.cells import cell, same_row
from tests.support.slt import Block, matches, read_blocks


def written(type_name, text):
    type_ = types[type_name.removesuffix("[]")]
    return cell(text, type_.array_oid if type_name.endswith("[]") else type_.oid)


@pytest.mark.parametrize(
    ("expected", "actual", "same"),
    [
        (("int4", "1"), ("numeric", "1.00"), True),
        (("int8", "9223372036854775807"), ("int8", "9223372036854775806"), False),
        (("numeric", "0.33333333333333333333"), ("float8", "0.3333333333333333"), True),
        (("numeric", "0.33333333333333333333"), ("numeric", "0.33333333333333"), False),
        (("numeric", "0.00000000000000000000"), ("numeric", "0.00000000000000000001"), False),
        (("numeric", "0.3"), ("float8", "0.30000000000000004"), False),
        (("float8", "1e+100"), ("float8", "1.0000000000001e+100"), True),
        (("float8", "1"), ("float8", "1.0000000001"), False),
        (("float8", "NaN"), ("numeric", "NaN"), True),
        (("float8", "Infinity"), ("float8", "-Infinity"), False),
        (("bool", "t"), ("int4", "1"), False),
        (("int4", "1"), ("text", "1"), False),
        (("text", "it's 1.0"), ("text", "it's 1"), False),
        (("text", "NULL"), ("text", None), False),
        (("json", '{"a": 1.0}'), ("json", '{"a": 1}'), False),
        (("date", "0044-03-15 BC"), ("text", "0044-03-15 BC"), False),
        (("interval", "1 day"), ("interval", "24:00:00"), False),
        (("numeric[]", "{1.50,NULL}"), ("numeric[]", "{1.5,NULL}"), True),
        (("text[]", '{"NULL"}'), ("text[]", "{NULL}"), False),
        (("text[]", '{"a,b"}'), ("text[]", "{a,b}"), False),
        (("int4[]", "[0:1]={1,2}"), ("int4[]", "{1,2}"), False),
    ],
)
def test_values(expected, actual, same):
    assert same_row(written(*expected), written(*actual)) == same


def test_names_and_row_counts_are_exact_and_errors_match_by_class():
    expected = Block("query", "", ("1.0", "1"))
    assert matches(expected, Block("query", "", ("1.0", "1.0")))
    assert not matches(expected, Block("query", "", ("1", "1")))
    assert not matches(expected, Block("query", "", ("1.0", "1", "1")))
    assert matches(Block("error 22003", ""), Block("error 22P02", ""))
    assert not matches(Block("error 22003", ""), Block("error 0A000", ""))
    assert not matches(Block("error 22003", ""), expected)
    assert not matches(Block("error", ""), Block("error 22003", ""))


def test_a_comment_hides_no_block(tmp_path):
    path = tmp_path / "a.slt"
    path.write_text("# one\nstatement\nSET a = 1\n\n# two\n\nquery\nSELECT 1 AS n\n----\nn\n1\n")
    assert [(block.line, block.sql, block.answer) for block in read_blocks(path)] == [
        (2, "SET a = 1", ()),
        (7, "SELECT 1 AS n", ("n", "1")),
    ]
