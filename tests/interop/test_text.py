"""Random regular expressions and number formats give a real PostgreSQL's answers."""

import random

from tests.support.patterns import random_pattern, random_texts

NUMBERS = "(VALUES (0), (-0.004), (0.5), (-7), (12.345), (100), (-1485.8), (9999.996), (1234567)) t(n)"


def test_regular_expressions(db, postgres):
    chance = random.Random(3)
    for _ in range(300):
        pattern, flags = random_pattern(chance, depth=2), chance.choice(["", "", "i", "n"])
        texts = ", ".join(f"('{text}')" for text in random_texts(chance, 20))
        query = rf"""
            SELECT s ~ '{pattern}', regexp_match(s, '{pattern}', '{flags}'),
                regexp_replace(s, '{pattern}', '<\1|\&>', 'g{flags}'), regexp_split_to_array(s, '{pattern}')
            FROM (VALUES {texts}) t(s) ORDER BY s
        """
        assert db.sql(query).fetchall() == postgres.execute(query).fetchall(), pattern


def test_number_formats(db, postgres):
    chance = random.Random(4)
    for _ in range(200):
        digits = "".join(chance.choices("9990,", k=chance.randint(1, 7))) + chance.choice(
            ["", ".9", "D009", ".00", "V9"]
        )
        signed = chance.choice(["{}", "{}", "S{}", "{}S", "{}MI", "SG{}", "{}PR", "PL{}", "L{}", "{}th"]).format(digits)
        picture = chance.choice(["", "FM"]) + signed
        query = f"SELECT to_char(n, '{picture}'), to_char(n::float8, '{picture}') FROM {NUMBERS} ORDER BY n"
        assert db.sql(query).fetchall() == postgres.execute(query).fetchall(), picture
