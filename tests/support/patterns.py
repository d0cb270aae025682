"""Random regular expressions in PostgreSQL's syntax, and texts that they often match."""

_ATOMS = ["a", "a", "b", "b", "c", ".", "[ab]", "[^a]", r"\w", r"\s", r"\d", "é", "A", " ", r"\n"]
_ANCHORS = ["^", "$", "^", "$", r"\y", r"\m", r"\M", r"\Y"]
_QUANTIFIERS = ["*", "+", "?", "*", "+", "?", "{2}", "{1,2}", "{0,2}", "{2,}", "{1,1}"]


def random_pattern(chance, depth=1):
    def piece():
        kind = chance.random()
        if kind < 0.1:
            return chance.choice(_ANCHORS)
        if depth and kind < 0.13:
            return chance.choice(["(?=", "(?!", "(?<=", "(?<!"]) + random_pattern(chance, depth - 1) + ")"
        atom = chance.choice(_ATOMS)
        if depth and kind < 0.4:
            atom = chance.choice(["(", "(", "(?:"]) + random_pattern(chance, depth - 1) + ")"
        return atom + (chance.choice(_QUANTIFIERS) + "?" * (chance.random() < 0.2)) * (chance.random() < 0.5)

    branches = range(chance.choice([1, 1, 1, 2, 3]))
    return "|".join("".join(piece() for _ in range(chance.randint(1, 4))) for _ in branches)


def random_texts(chance, count):
    alphabets = ["ab", "aabbc ", "aabbc 1é\nA"]
    return ["".join(chance.choices(chance.choice(alphabets), k=chance.randint(0, 9))) for _ in range(count)]
