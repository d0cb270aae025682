import uuid

import pytest

from frazil.service.lake import Lake
from tests.server.harness import Wire, connect, serving


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    with Lake(tmp_path_factory.mktemp("lake"), memory_limit="1GB", threads=2) as opened:
        yield opened


@pytest.fixture(scope="module")
def port(lake):
    with serving(lake) as chosen:
        yield chosen


@pytest.fixture
def pg(port):
    with connect(port, autocommit=True) as connection:
        yield connection


@pytest.fixture
def wire(port):
    with Wire(port) as client:
        yield client


@pytest.fixture
def table(pg):
    name = f"t_{uuid.uuid4().hex}"
    pg.execute(f"CREATE TABLE {name} (v bigint)")
    return name
