"""All 99 TPC-DS queries give the rows and column names that a real PostgreSQL gives."""

import pytest

from tests.support import tpc_lake, tpcds
from tests.support.answers import assert_same_answer
from tests.support.tpc_lake import check_embedded, each_query, write_source

hot_tier, lake = tpc_lake.hot_tier, tpc_lake.lake

# PostgreSQL needs a quarter of an hour for scale 1.
pytestmark = [each_query(tpcds.QUERY_NUMBERS), pytest.mark.timeout(3600)]


@pytest.fixture(scope="module", params=[0.1, pytest.param(1, marks=pytest.mark.full)], ids="scale_{}".format)
def peers(request, tmp_path_factory):
    return tpcds.peer_reference(tmp_path_factory.mktemp("tpcds"), request.param)


@pytest.fixture(scope="module")
def reference(peers):
    return tpcds.postgres_reference(peers)


@pytest.fixture(scope="module")
def source(peers, tmp_path_factory):
    return write_source(peers, tmp_path_factory.mktemp("warehouse"))


def test_query(lake, reference, hot_tier, number):
    check_embedded(lake, reference, number, hot_tier)


def test_the_peer_that_other_tests_trust_agrees_with_postgres(peers, reference, number):
    assert_same_answer(peers.queries[number], reference.answers[number], peers.answers[number])
