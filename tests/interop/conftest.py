import os
from pathlib import Path

import psycopg
import pytest

from tests.support.postgres import postgres_server
from tests.support.seaweedfs import seaweedfs
from tests.support.spark import start_spark


def pytest_configure(config):
    config.addinivalue_line("markers", "full: too slow for the quick tier; `make interop ALL=1` runs it")


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    with seaweedfs(tmp_path_factory.mktemp("seaweedfs"), private_buckets=["sales", "people"]) as server:
        yield server


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    folder = Path(os.environ.get("SPARK_TABLES") or tmp_path_factory.mktemp("spark")).absolute()
    folder.mkdir(exist_ok=True)
    with start_spark(folder) as worker:
        yield worker


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as url, psycopg.connect(url, autocommit=True) as connection:
        yield connection
