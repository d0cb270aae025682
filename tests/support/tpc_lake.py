"""TPC tables written by PyIceberg, on disk or in S3, and a Frazil lake over them.

A test module defines the fixture `source`, and takes `hot_tier` and `lake` from here.
"""

from dataclasses import dataclass
from pathlib import Path

import pytest

import frazil
from tests.support import tpc
from tests.support.s3 import S3Access
from tests.support.statements import execute, register_tables, warm_tables
from tests.support.warehouse import open_catalog


@dataclass(frozen=True)
class Source:
    tables: dict[str, str]
    storage: dict[str, dict[str, str]]

    def setup_statements(self, hot_tier: str) -> list[str]:
        return register_tables(self.tables) + (warm_tables(self.tables) if hot_tier == "on" else [])


def write_source(reference: tpc.Reference, folder: Path, s3: S3Access | None = None) -> Source:
    bucket = s3.create_bucket(folder.name) if s3 else None
    tables = tpc.write_tables(open_catalog(folder, bucket, s3), reference.folder)
    return Source(tables, {bucket: s3.frazil_settings()} if s3 else {})


def each_query(numbers: range):
    return pytest.mark.parametrize("number", numbers, ids="q{}".format)


@pytest.fixture(scope="module", params=["off", "on"], ids="hot_tier_{}".format)
def hot_tier(request):
    return request.param


@pytest.fixture(scope="module")
def lake(source, hot_tier, tmp_path_factory):
    with frazil.connect(tmp_path_factory.mktemp("lake"), threads=2, memory_limit="2GB", storage=source.storage) as db:
        execute(db, [f"SET hot_tier = {hot_tier}", *source.setup_statements(hot_tier)])
        yield db


def check_embedded(db, reference: tpc.Reference, number: int, hot_tier: str) -> None:
    result = db.sql(reference.queries[number])
    reference.check(number, result.to_arrow())
    assert result.profile["bytes_read" if hot_tier == "on" else "hot_segments"] == 0, f"wrong tier: {result.profile}"
