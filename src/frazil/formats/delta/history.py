"""When each version of a Delta table was committed, and which version an `AS OF` names."""

from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import msgspec

from frazil.errors import Error, State, corrupt, unsupported
from frazil.formats.delta.listing import Listing, log_folder
from frazil.formats.delta.snapshot import DeltaSnapshot
from frazil.formats.delta.table import open_delta
from frazil.formats.snapshot import AsOf, instant
from frazil.storage.store import Storage


class _Line(msgspec.Struct, rename="camel", gc=False):
    commit_info: dict[str, Any] | None = None


class History:
    """The commits that are still in the log, up to a snapshot's."""

    def __init__(self, storage: Storage, latest: DeltaSnapshot) -> None:
        self._storage, folder = storage, log_folder(latest.location)
        self.listing = Listing(folder, storage.list(folder))
        self.versions = sorted(version for version in self.listing.commits if version <= latest.id)
        self._first_stamped = _first_stamped(latest.properties) if latest.stamps_commits else latest.id + 1
        # Writers' clocks disagree, so Spark moves a file's time to a millisecond after its predecessor's.
        file_times = (self.listing.commits[version].modified_ns // 10**6 for version in self.versions)
        rising = accumulate(file_times, lambda before, time: max(before + 1, time))
        self._file_times: dict[int, int] = dict(zip(self.versions, rising, strict=True))

    def commit_info(self, version: int) -> dict[str, Any]:
        entry = self.listing.commits[version]

        def load() -> tuple[dict[str, Any], int]:
            try:
                lines = msgspec.json.Decoder(_Line).decode_lines(self._storage.read(entry.location))
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise corrupt(entry.location, error) from None
            info = next((line.commit_info for line in lines if line.commit_info), {})
            return info, 1024 + 4 * len(str(info))

        return self._storage.memo.get(("delta commit info", entry), load)

    def milliseconds(self, version: int) -> int:
        if version < self._first_stamped:
            return self._file_times[version]
        time = self.commit_info(version).get("inCommitTimestamp")
        if not isinstance(time, int):
            raise corrupt(self.listing.commits[version].location, "it has no inCommitTimestamp")
        return time

    def version_at(self, timestamp: int) -> int:
        earliest = self.listing.earliest()
        readable = [version for version in self.versions if version >= earliest]
        # Copying a table resets its file times, which may then lie after its in-commit timestamps.
        stamped = [version for version in readable if version >= self._first_stamped]
        for versions in (stamped, readable[: len(readable) - len(stamped)]):
            if found := bisect_right(versions, timestamp // 1000, key=self.milliseconds):
                return versions[found - 1]
        raise Error(
            State.INVALID_PARAMETER_VALUE,
            f'the Delta log "{self.listing.folder}" has no version as old as {instant(timestamp)}',
            f"Its history begins at {instant(self.milliseconds(readable[0]) * 1000)}." if readable else None,
        )


def _first_stamped(properties: Mapping[str, str]) -> int:
    version = properties.get("delta.inCommitTimestampEnablementVersion", "")
    return int(version) if version.isdecimal() else 0


def travel(storage: Storage, latest: DeltaSnapshot, as_of: AsOf) -> DeltaSnapshot:
    version = as_of.number if as_of.timestamp is None else History(storage, latest).version_at(as_of.timestamp)
    if version is None:
        raise unsupported(f'the branch or tag "{as_of.ref}" of a Delta table', "Give a version number or a timestamp.")
    if version == latest.id:
        return latest
    missing = f'the Delta table "{latest.location}" has no version {version}'
    if not 0 <= version < latest.id:
        raise Error(State.INVALID_PARAMETER_VALUE, missing, f"Its latest version is {latest.id}.")
    try:
        return open_delta(storage, latest.location, version)
    except Error as error:
        if error.sqlstate == State.UNDEFINED_FILE and version < (first := History(storage, latest).listing.earliest()):
            raise Error(State.INVALID_PARAMETER_VALUE, missing, f"Its log was cleaned up to version {first}.") from None
        raise
