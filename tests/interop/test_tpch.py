"""The TPC-H reference answers from disk and from SeaweedFS, embedded and through psql."""

import pytest

from tests.support import tpc_lake, tpch
from tests.support.answers import parse_rows
from tests.support.served import frazil_server, run_psql
from tests.support.tpc_lake import check_embedded, each_query, write_source

hot_tier, lake = tpc_lake.hot_tier, tpc_lake.lake


@pytest.fixture(scope="module", params=[0.01, pytest.param(1, marks=pytest.mark.full)], ids="scale_{}".format)
def reference(request, tmp_path_factory):
    return tpch.generate_reference(tmp_path_factory.mktemp("tpch"), request.param)


@pytest.fixture(scope="module")
def sources(reference, seaweed, tmp_path_factory):
    places = {"disk": None, "s3": seaweed.admin}
    return {place: write_source(reference, tmp_path_factory.mktemp("warehouse"), s3) for place, s3 in places.items()}


@pytest.fixture(scope="module", params=["disk", "s3"])
def source(request, sources):
    return sources[request.param]


@pytest.fixture(scope="module")
def url(source, hot_tier, seaweed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "lake"
    with frazil_server(folder, seaweed.admin.environment()) as url:
        run_psql(url, *source.setup_statements(hot_tier))
        assert any((folder / "cache" / "hot").rglob("*.*")) == (hot_tier == "on")
        yield url


@each_query(tpch.QUERY_NUMBERS)
def test_embedded(lake, reference, hot_tier, number):
    check_embedded(lake, reference, number, hot_tier)


@each_query(tpch.QUERY_NUMBERS)
def test_through_psql(url, reference, hot_tier, number):
    header, *rows = run_psql(url, f"SET hot_tier = {hot_tier}", reference.queries[number])
    reference.check(number, parse_rows(rows, reference.answers[number].schema).rename_columns(header))
