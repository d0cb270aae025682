"""Under `dialect = 'spark'`, Frazil gives the answers that were recorded from real Spark."""

import pytest

from tests.support.spark_slt import FILES, mismatches, on_frazil


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_frazil_gives_sparks_answers(db, path):
    assert not (found := mismatches(on_frazil(db), path)), "\n".join(map(str, found))
