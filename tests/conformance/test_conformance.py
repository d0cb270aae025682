"""How much of PostgreSQL 15's manual Frazil answers as PostgreSQL does.

The queries are a sample, 60 on each of 13 topics, written by a model from the manual before any was run on Frazil. A
real server gave the answers. Don't drop or soften a query: fix Frazil, or list it in known_differences.toml.

Out of scope, since no Iceberg or Delta table can hold them: money, geometric, network, bit-string, text-search, XML,
range and enum types, and time with time zone. So are the system catalogs and DDL.
"""

import tomllib

import pytest

from tests.support.slt import CONFORMANCE, mismatches, new_frazil, read_blocks

FILES = sorted(CONFORMANCE.glob("*.slt"))
KNOWN = tomllib.loads((CONFORMANCE / "known_differences.toml").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def differences():
    found = {}
    for path in FILES:
        with new_frazil() as connection:
            found[path.stem] = mismatches(connection, path)
    return found


def test_every_table_and_setting_is_accepted(differences):
    assert [str(one) for found in differences.values() for one in found if one.expected.directive == "statement"] == []


def test_at_least_95_percent_match(differences):
    asked = sum(block.directive != "statement" for path in FILES for block in read_blocks(path))
    matched = asked - sum(map(len, differences.values()))
    assert asked >= 700
    assert matched >= 0.95 * asked, f"{matched} of {asked} match"


@pytest.mark.parametrize("topic", sorted({path.stem for path in FILES} | set(KNOWN)))
def test_the_differences_are_the_known_ones(differences, topic):
    found, known = {one.expected.sql: one for one in differences[topic]}, KNOWN.get(topic, {})
    problems = [str(one) for sql, one in found.items() if sql not in known]
    problems += [f"listed, but not a difference: {sql}" for sql in known if sql not in found]
    problems += [f"listed without a reason: {sql}" for sql, reason in known.items() if not reason.strip()]
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)
