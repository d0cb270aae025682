"""All 22 TPC-H queries, on Iceberg tables that PyIceberg wrote, give the reference answers."""

import pytest

from tests.support import tpch
from tests.support.moto_server import moto_server
from tests.support.tpch_lake import check_embedded, embedded_lake, write_source

# The smallest scale at which every query has something to compute: at 0.01, Q8 is zero and Q17 is NULL.
SCALE = 0.1


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return tpch.generate_reference(tmp_path_factory.mktemp("tpch"), SCALE)


@pytest.fixture(scope="module")
def moto(tmp_path_factory):
    with moto_server(tmp_path_factory.mktemp("moto")) as access:
        yield access


@pytest.fixture(scope="module", params=["disk", "s3"])
def source(request, reference, moto, tmp_path_factory):
    return write_source(reference, tmp_path_factory.mktemp("warehouse"), moto if request.param == "s3" else None)


@pytest.fixture(scope="module", params=["off", "on"], ids="hot_tier_{}".format)
def hot_tier(request):
    return request.param


@pytest.fixture(scope="module")
def lake(source, hot_tier, tmp_path_factory):
    with embedded_lake(source, tmp_path_factory.mktemp("lake"), hot_tier) as db:
        yield db


@pytest.mark.parametrize("number", tpch.QUERY_NUMBERS, ids="q{}".format)
def test_query(lake, reference, hot_tier, number):
    check_embedded(lake, reference, number, hot_tier)
