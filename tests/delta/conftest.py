import pytest

from frazil.storage.store import Storage
from tests.delta.logs import Log


class WatchedStorage(Storage):
    """Notes each request, as (verb, last part of the location)."""

    def __init__(self, cache):
        super().__init__(cache, 0, {})
        self.requests = []

    def read(self, location):
        self.requests.append(("read", location.rpartition("/")[2]))
        return super().read(location)

    def stat(self, location):
        self.requests.append(("stat", location.rpartition("/")[2]))
        return super().stat(location)

    def list(self, folder, after=""):
        self.requests.append(("list", after))
        return super().list(folder, after)


@pytest.fixture
def storage(tmp_path):
    return WatchedStorage(tmp_path / "cache")


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "table")
