"""Random documents, paths and arrays give a real PostgreSQL's answers."""

import random

from tests.support.documents import KEYS, random_condition, random_document, random_path


def assert_same(db, postgres, expressions, values):
    rows = ", ".join(f"({number}, {value})" for number, value in enumerate(values))
    query = f"SELECT s::text, {', '.join(f'({e})::text' for e in expressions)} FROM (VALUES {rows}) t(n, s) ORDER BY n"
    assert db.sql(query).fetchall() == postgres.execute(query).fetchall(), expressions


def documents(chance, count):
    return [f"'{random_document(chance, 3)}'" for _ in range(count)]


def test_extraction(db, postgres):
    chance = random.Random(1)
    for _ in range(30):
        a, b, scalar = chance.choice(KEYS), chance.choice(KEYS), random_document(chance, 0)
        first, second = (chance.choice([f"'{key}'", f"'{key}'", f"({chance.randint(-2, 1)})"]) for key in (a, b))
        tails = [f"-> {first}", f"->> {first}", f"-> {first} ->> {second}", f"#>> ARRAY['{a}']"]
        only_jsonb = [f"#> ARRAY['{a}', '{b}']", f"? '{a}'", f"""@> '{{"{a}": {scalar}}}'""", f"= '{scalar}'"]
        expressions = [f"s::json {tail}" for tail in tails] + [f"s::jsonb {tail}" for tail in tails + only_jsonb]
        assert_same(db, postgres, expressions, documents(chance, 200))


def test_order_and_editing(db, postgres):
    chance = random.Random(2)
    for _ in range(10):
        other, path = f"'{random_document(chance, 1)}'", chance.choices(["0", "-1", "1", "5"], k=2)
        expressions = [f"s::jsonb {operator} {other}::jsonb" for operator in ("<", "@>", "||")]
        expressions += [f"jsonb_set(('[' || s || ']')::jsonb, ARRAY{path}, {other})"]
        expressions += ["jsonb_pretty(s::jsonb)", "json_strip_nulls(s::json)", "rank() OVER (ORDER BY s::jsonb)"]
        assert_same(db, postgres, expressions, documents(chance, 100))


def test_paths(db, postgres):
    chance = random.Random(3)
    for _ in range(100):
        mode = chance.choice(["", "strict "])
        paths = [mode + make(chance, 2) for make in (random_path, random_path, random_condition)]
        expressions = [f"""jsonb_path_query_array(s::jsonb, '{path}', '{{"v": [1, 2]}}', true)""" for path in paths]
        assert_same(db, postgres, expressions, documents(chance, 30))


def test_arrays(db, postgres):
    chance = random.Random(4)

    def array():
        return f"""'{{{",".join(chance.choices(["1", "2", "3", "NULL"], k=chance.randrange(5)))}}}'::int[]"""

    for _ in range(25):
        other, item, low = array(), chance.choice(["1", "2", "NULL::int"]), chance.randint(-2, 5)
        expressions = [f"s {operator} {other}" for operator in ("@>", "<@", "&&", "||")]
        expressions += [f"array_{name}(s, {item})" for name in ("position", "positions", "remove", "append")]
        expressions += ["s[n - 2]", f"s[{low}:n - 2]", f"s[n - 2:{low}]", f"array_position(s, {item}, {low})"]
        assert_same(db, postgres, expressions, ["NULL::int[]", *(array() for _ in range(8))])
