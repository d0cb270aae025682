"""The comparison behind the TPC-H tests and benchmark must notice small mistakes."""

from decimal import Decimal

import pyarrow as pa
import pytest

from tests.support.answers import assert_same_answer, parse_rows

SQL = "SELECT name, total, share FROM t ORDER BY\n total DESC\nLIMIT 10;\n"
FIRST, SECOND, TIED = ("a", Decimal("2.50"), 0.1), ("b", Decimal("1.25"), 0.2), ("c", Decimal("1.25"), 0.3)


def table(*rows):
    return pa.table(list(map(list, zip(*rows, strict=True))), names=["name", "total", "share"])


@pytest.mark.parametrize(
    "actual",
    [
        pytest.param(table(SECOND, TIED, FIRST), id="order"),
        pytest.param(table(FIRST, SECOND), id="missing row"),
        pytest.param(table(FIRST, SECOND, SECOND), id="repeated row"),
        pytest.param(table(("a ", *FIRST[1:]), SECOND, TIED), id="trailing space"),
        pytest.param(table(("a", Decimal("2.500000000000001"), 0.1), SECOND, TIED), id="decimal digit"),
        pytest.param(table(("a", 2.5, 0.1), ("b", 1.25, 0.2), ("c", 1.25, 0.3)), id="float for decimal"),
        pytest.param(table((*FIRST[:2], 0.10000000001), SECOND, TIED), id="float digit"),
        pytest.param(table((*FIRST[:2], None), SECOND, TIED), id="null"),
    ],
)
def test_only_ties_and_float_rounding_may_differ(actual):
    expected = table(FIRST, SECOND, TIED)
    assert_same_answer(SQL, table(FIRST, TIED, (*SECOND[:2], 0.2 + 1e-16)), expected)
    with pytest.raises(AssertionError):
        assert_same_answer(SQL, actual, expected)


def test_printed_decimals_are_not_rounded_to_fit():
    with pytest.raises(pa.ArrowInvalid):
        parse_rows([["1.255"]], pa.schema({"total": pa.decimal128(15, 2)}))


@pytest.mark.parametrize("order", ["ORDER BY t.hidden", "order by CASE WHEN f(a, b) THEN total END", "ORDER BY 2, 1"])
def test_rows_that_are_not_known_to_tie_keep_their_order(order):
    with pytest.raises(AssertionError):
        assert_same_answer(f"SELECT * FROM t {order}", table(FIRST, TIED, SECOND), table(FIRST, SECOND, TIED))


def test_a_rounded_quotient_must_have_twelve_digits_right():
    third = pa.table({"q": [Decimal("0.33333333333333333333")]})
    assert_same_answer("", pa.table({"q": [Decimal("0.3333333333333333")]}), third)
    with pytest.raises(AssertionError):
        assert_same_answer("", pa.table({"q": [Decimal("0.3333333333")]}), third)
