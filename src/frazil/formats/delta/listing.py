"""Sorts out a listing of `_delta_log`, and picks the files that make up a version."""

import re
from collections.abc import Iterable, Sequence

from frazil.errors import Error, State
from frazil.storage import locations
from frazil.storage.backend import Entry

_NAME = re.compile(
    r"""(?P<version>[0-9]{20})\.(?:
        (?P<commit>json)
        | (?P<checksum>crc)
        | (?P<end>[0-9]{20})\.compacted\.json
        | checkpoint\.(?P<part>[0-9]{10})\.(?P<parts>[0-9]{10})\.parquet
        | checkpoint\.(?:parquet | [^.]+\.(?:json|parquet))
    )""",
    re.VERBOSE,
)


def log_folder(table: str) -> str:
    return f"{table}/_delta_log"


def prefix(version: int) -> str:
    """Sorts just before the names of that version's files."""
    return f"{version:020d}"


class Listing:
    def __init__(self, folder: str, entries: Iterable[Entry]) -> None:
        self.folder = folder
        self.commits: dict[int, Entry] = {}
        self.checksums: dict[int, Entry] = {}
        self.checkpoints: dict[int, Sequence[Entry]] = {}  # complete ones only
        self._compactions: dict[int, dict[int, Entry]] = {}  # by first and last version
        # Any file of a version proves that it was committed, so a lost last commit shows as a gap.
        self.latest = -1
        parts: dict[tuple[int, int], dict[int, Entry]] = {}
        for entry in entries:
            if not (name := _NAME.fullmatch(locations.name(entry.location))):
                continue
            version = int(name["version"])
            self.latest = max(self.latest, int(name["end"] or version))
            if name["commit"]:
                self.commits[version] = entry
            elif not entry.size:
                continue  # left by a writer that failed, and the commits say the same
            elif name["checksum"]:
                self.checksums[version] = entry
            elif name["end"]:
                self._compactions.setdefault(version, {})[int(name["end"])] = entry
            elif name["parts"]:
                parts.setdefault((version, int(name["parts"])), {})[int(name["part"])] = entry
            else:
                self.checkpoints[version] = [entry]
        for (version, count), found in parts.items():
            if len(found) == count and sorted(found) == list(range(1, count + 1)):
                self.checkpoints.setdefault(version, list(found.values()))

    def newest_checkpoint(self, version: int) -> int:
        """At or before `version`; -1 if there is none."""
        return max((found for found in self.checkpoints if found <= version), default=-1)

    def earliest(self) -> int:
        """The oldest version that cleaning up the log has left readable."""
        return 0 if 0 in self.commits else min([*self.checkpoints, *self._compactions.get(0, ())], default=0)

    def changes(self, since: int, version: int) -> list[Entry]:
        """The commits that lead from `since` to `version`, with a compaction only where some are missing.

        Databricks has written compactions that just string commits together, newest first.
        """
        # For each version that can be reached: the fewest compactions it takes, the last file, and what that follows.
        routes: dict[int, tuple[int, Entry | None, int]] = {since: (0, None, since)}
        for start in sorted(self.commits.keys() | self._compactions.keys()):
            if start - 1 not in routes:
                continue
            steps = self._compactions.get(start, {}) | ({start: self.commits[start]} if start in self.commits else {})
            for end, step in steps.items():
                count = routes[start - 1][0] + (end > start)
                if start <= end <= version and (end not in routes or count < routes[end][0]):
                    routes[end] = (count, step, start - 1)
        if version not in routes:
            raise Gap(f"{self.folder}/{prefix(max(routes) + 1)}.json", version)
        files = []
        while entry := routes[version][1]:
            files.append(entry)
            version = routes[version][2]
        return files[::-1]


class Gap(Exception):
    """A commit that a version needs is not in a listing."""

    def __init__(self, missing: str, version: int) -> None:
        self.error = Error(
            State.UNDEFINED_FILE,
            f'version {version} of the Delta table needs "{missing}", which does not exist',
            "The commit is lost, or was cleaned up and no complete checkpoint stands in for it.",
        )
