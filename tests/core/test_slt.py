"""Each .slt file gives its expected answers, and does so with every accelerator on and off if it reads tables."""

import re

import pytest

from tests.support.slt import CORE, Block, mismatches, new_frazil, read_blocks, setup_blocks

NAME = r'("[^"]+"|[\w.]+)'


def plain(blocks):
    return [Block("statement", "SET hot_tier = off"), *blocks]


def unpruned(blocks):
    return [Block("statement", "SET pruning = off"), *plain(blocks)]


def hot(blocks):
    """Warms each table between its last INSERT and the next query."""
    cold = set()
    for block in blocks:
        if block.directive == "statement":
            cold.update(re.findall(rf"(?i)\bINSERT INTO {NAME}", block.sql))
        else:
            yield from (Block("statement", f"CALL system.warm('{table}')") for table in sorted(cold))
            cold.clear()
        yield block


def reads_tables(path):
    sql = "\n".join(block.sql for block in read_blocks(path))
    created = "\n".join([sql, *(block.sql for block in setup_blocks(path))])
    tables = "|".join(map(re.escape, re.findall(rf"(?i)\bCREATE (?:TABLE|VIEW) {NAME}", created)))
    return re.search(rf"(?i)\b(FROM|JOIN|TABLE)\s+({tables})(?!\w)", sql)


CASES = [
    pytest.param(path, mode, id=f"{path.stem}-{mode.__name__}")
    for path in sorted(CORE.glob("*.slt"))
    for mode in ([plain, unpruned, hot] if reads_tables(path) else [plain])
]


@pytest.mark.parametrize(("path", "mode"), CASES)
def test_script(path, mode):
    with new_frazil() as connection:
        found = mismatches(connection, path, mode([*setup_blocks(path), *read_blocks(path)]))
    if found:
        pytest.fail("\n".join([f"{len(found)} mismatches", *map(str, found)]), pytrace=False)
