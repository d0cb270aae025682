"""TPC-H tables written by PyIceberg, on disk or in S3, and a Frazil lake over them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import frazil
from tests.support import tpch
from tests.support.s3 import S3Access
from tests.support.statements import execute, register_tables, warm_tables
from tests.support.warehouse import open_catalog


@dataclass(frozen=True)
class Source:
    tables: dict[str, str]
    storage: dict[str, dict[str, str]]

    def setup_statements(self, hot_tier: str) -> list[str]:
        return register_tables(self.tables) + (warm_tables(self.tables) if hot_tier == "on" else [])


def write_source(reference: tpch.Reference, folder: Path, s3: S3Access | None) -> Source:
    bucket = s3.create_bucket(folder.name) if s3 else None
    tables = tpch.write_tables(open_catalog(folder, bucket, s3), reference.folder)
    return Source(tables, {bucket: s3.frazil_settings()} if s3 else {})


@contextmanager
def embedded_lake(source: Source, folder: Path, hot_tier: str) -> Iterator[object]:
    with frazil.connect(folder, threads=2, memory_limit="2GB", storage=source.storage) as db:
        execute(db, [f"SET hot_tier = {hot_tier}", *source.setup_statements(hot_tier)])
        yield db


def check_embedded(db, reference: tpch.Reference, number: int, hot_tier: str) -> None:
    result = db.sql(reference.queries[number])
    reference.check(number, result.to_arrow())
    assert (result.profile["hot_segments"] > 0) == (hot_tier == "on"), f"wrong tier: {result.profile}"
