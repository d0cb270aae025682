"""Random JSON documents and paths, from few enough keys that they often meet."""

import random

KEYS = ["a", "b", "a", "b", "0", "é", "a b"]

_SCALARS = [
    r"1",
    r"2",
    r"0",
    r"-0",
    r"1.0",
    r"1.50",
    r"-2.5",
    r"1e2",
    r"1E-2",
    r"-0.0",
    r"100",
    r"12345678901234567890123",
    r"true",
    r"false",
    r"null",
    r'""',
    r'"a"',
    r'"1.50"',
    r'"\u0061"',
    r'"é\n\u001f\/"',
    r'"2020-01-02"',
    r'"\"a\":5.5,"',
]
_ACCESSORS = [
    ".a",
    ".b",
    ".a",
    ".*",
    "[*]",
    "[*]",
    "[0]",
    ".**{1}",
    ".**{last}",
    ".size()",
    ".type()",
    ".double()",
    ".abs()",
    ".floor()",
    ".keyvalue().value",
    ".datetime()",
]


def random_document(chance: random.Random, depth: int) -> str:
    kind, gap = chance.random(), chance.choice(["", "", " ", "\n"])
    if not depth or kind < 0.3:
        return chance.choice(_SCALARS)
    parts = [gap + random_document(chance, depth - 1) for _ in range(chance.randrange(4))]
    if kind < 0.6:
        return f"[{','.join(parts)}{gap}]"
    keys = chance.choices([*KEYS, *KEYS, r"\u0061"], k=len(parts))
    return "{" + ",".join(f'"{key}"{gap}:{part}' for key, part in zip(keys, parts, strict=True)) + "}"


def random_path(chance: random.Random, depth: int, start: str = "$") -> str:
    kind = chance.random()
    if depth and kind < 0.2:
        return chance.choice("+-*/%").join(random_path(chance, depth - 1, start) for _ in range(2))
    if kind < 0.35:
        return chance.choice(["1", "0", "1.5", '"a"', "null", "true", "$v"])
    accessors = [*_ACCESSORS, "[last]", "[1 to 2, 0]"]
    if depth:
        accessors += [f" ? ({random_condition(chance, depth - 1, '@')})"] * 6
    return start + "".join(chance.choices(accessors, k=chance.randrange(3)))


def random_condition(chance: random.Random, depth: int, start: str = "$") -> str:
    if depth and chance.random() < 0.3:
        form = chance.choice(["{} && {}", "{} || {}", "!({})", "({}) is unknown"])
        return form.format(*(random_condition(chance, depth - 1, start) for _ in range(2)))
    form = chance.choice(
        [
            "exists({})",
            '{} starts with "a"',
            '{} like_regex "^A" flag "i"',
            "{} == {}",
            "{} != {}",
            "{} < {}",
            "{} >= {}",
        ]
    )
    return form.format(*(random_path(chance, depth, start) for _ in range(2)))
