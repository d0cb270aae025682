"""The answers recorded in the .slt files are those of a real PostgreSQL."""

import pytest

from tests.support.postgres import postgres_server
from tests.support.slt import CONFORMANCE, CORE, FRAZIL_ONLY, mismatches, new_postgres

FILES = sorted({*CONFORMANCE.glob("*.slt"), *CORE.glob("*.slt")} - {FRAZIL_ONLY})


@pytest.fixture(scope="module")
def url():
    with postgres_server() as started:
        yield started


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_recorded_answers(url, path):
    with new_postgres(url) as connection:
        assert [str(mismatch) for mismatch in mismatches(connection, path)] == []
