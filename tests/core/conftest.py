import pytest

from tests.support.warehouse import open_catalog


@pytest.fixture
def catalog(tmp_path):
    """A PyIceberg catalog with the namespace `tables`."""
    return open_catalog(tmp_path / "elsewhere")
