"""Each .slt file gives its expected answers with every accelerator on and off."""

from pathlib import Path

import pytest

import frazil
from tests.support.slt import read_blocks, render

FOLDER = Path(__file__).parent / "slt"
MODES = {
    "plain": "SET hot_tier = off",
    "unpruned": "SET hot_tier = off; SET pruning = off",
    "hot": """CALL system.warm('a'); CALL system.warm('b'); CALL system.warm('"Mixed"')""",
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.slt")), ids=lambda path: path.stem)
def test_script(db, path, mode):
    db.sql((FOLDER / "setup.sql").read_text() + MODES[mode])
    for block in read_blocks(path):
        try:
            result = db.sql(block.sql)
            answer = render(result.columns, result.fetchall())
        except frazil.Error as error:
            assert block.directive == ["error", error.sqlstate], f"line {block.line}: {block.sql}: {error}"
        else:
            assert (["query"], answer) == (block.directive, block.expected), f"line {block.line}: {block.sql}"
