"""Brings a table's state to a version, reading as little of the log as it can."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec
import pyarrow.compute as pc

from frazil.errors import Error, State, corrupt
from frazil.formats.delta.actions import Action, read_actions
from frazil.formats.delta.checkpoint import Pointer, read_checkpoint, read_pointer
from frazil.formats.delta.listing import Gap, Listing, log_folder, prefix
from frazil.formats.delta.replay import Layer, TableState, replay
from frazil.storage import locations
from frazil.storage.backend import Entry
from frazil.storage.store import Storage

_COMMITS_PER_STEP = 64
_COMMITS_WORTH_A_CHECKPOINT = 100


@dataclass(frozen=True, slots=True)
class Version:
    number: int
    state: TableState
    # The log file that ends this version. While it is unchanged, the table has not been made anew.
    witness: Entry


class _Checksum(msgspec.Struct, rename="camel"):
    num_files: int
    table_size_bytes: int
    num_deleted_records_opt: int | None = None


def advance(storage: Storage, table: str, known: Version, wanted: int | None) -> Version | None:
    """`known` itself if nothing changed, and None if it is no longer a good place to start."""
    folder = log_folder(table)
    entries = storage.list(folder, after=locations.name(known.witness.location).partition(".")[0])
    if known.witness not in entries:
        return None
    listing = Listing(folder, entries)
    number = listing.latest if wanted is None else wanted
    if number == known.number:
        return known
    if listing.newest_checkpoint(number) > known.number + _COMMITS_WORTH_A_CHECKPOINT:
        return None
    try:
        changes = listing.changes(known.number, number)
    except Gap:
        return None
    return _apply(storage, table, listing, number, known.state, changes, changes[-1])


def load(storage: Storage, table: str, wanted: int | None) -> Version:
    pointer = read_pointer(storage, table)
    start = pointer.version if pointer and (wanted is None or pointer.version <= wanted) else 0
    # The pointer may be stale, and a listing made while a writer commits may miss a file: look twice.
    with suppress(Gap):
        listing = _list(storage, table, start)
        if listing.latest >= start:
            return _load(storage, table, listing, wanted, pointer)
    try:
        return _load(storage, table, _list(storage, table, 0), wanted, pointer)
    except Gap as gap:
        raise gap.error from None


def _list(storage: Storage, table: str, start: int) -> Listing:
    folder = log_folder(table)
    return Listing(folder, storage.list(folder, after=prefix(start) if start > 0 else ""))


def _load(storage: Storage, table: str, listing: Listing, wanted: int | None, pointer: Pointer | None) -> Version:
    number = _choose_version(table, listing, wanted, pointer)
    base = listing.newest_checkpoint(number)
    changes = listing.changes(base, number)
    parts = listing.checkpoints.get(base, ())
    state = TableState()
    if parts:
        checkpoint = read_checkpoint(storage, table, parts, pointer)
        state = replay(state, table, (action for action in checkpoint.actions if not action.remove))
        state = replace(state, layers=[Layer.whole(batch) for batch in checkpoint.batches])
    return _apply(storage, table, listing, number, state, changes, (changes or parts)[-1])


def _choose_version(table: str, listing: Listing, wanted: int | None, pointer: Pointer | None) -> int:
    if listing.latest < 0:
        raise Error(State.UNDEFINED_FILE, f'there is no Delta log in "{listing.folder}"')
    if wanted is None and pointer and pointer.version > listing.latest:
        raise Error(
            State.DATA_CORRUPTED,
            f'"{listing.folder}/_last_checkpoint" names version {pointer.version}, '
            f"but the log ends at version {listing.latest}",
            "Restore the missing log files, or delete _last_checkpoint if it is left from an earlier table.",
        )
    if wanted is not None and not 0 <= wanted <= listing.latest:
        raise Error(
            State.INVALID_PARAMETER_VALUE,
            f'the Delta table "{table}" has no version {wanted}',
            f"Its latest version is {listing.latest}.",
        )
    return listing.latest if wanted is None else wanted


def _apply(
    storage: Storage,
    table: str,
    listing: Listing,
    number: int,
    state: TableState,
    changes: Sequence[Entry],
    last: Entry,
) -> Version:
    # Not every writer leaves a checksum, so the newest one may be for an earlier version.
    checked = max((version for version in listing.checksums if version <= number), default=-1)
    commit = listing.commits.get(checked)
    if checked == number:
        state = _replay(storage, table, state, changes)
        _verify(storage, state, listing.checksums[checked], last)
    elif commit is not None and commit in changes:
        split = changes.index(commit) + 1
        state = _replay(storage, table, state, changes[:split])
        _verify(storage, state, listing.checksums[checked], commit)
        state = _replay(storage, table, state, changes[split:])
    else:
        state = _replay(storage, table, state, changes)
    return Version(number, state, listing.commits.get(number, last))


def _replay(storage: Storage, table: str, state: TableState, changes: Sequence[Entry]) -> TableState:
    try:
        return replay(state, table, _actions(storage, changes)) if changes else state
    except OverflowError:
        raise corrupt(changes[-1].location, "it, or a commit before it, holds a number that is out of range") from None


def _actions(storage: Storage, changes: Sequence[Entry]) -> Iterator[Action]:
    for start in range(0, len(changes), _COMMITS_PER_STEP):
        step = [entry.location for entry in changes[start : start + _COMMITS_PER_STEP]]
        for actions in storage.each(lambda location: read_actions(storage, location), step, step[0]):
            yield from actions


def _verify(storage: Storage, state: TableState, checksum: Entry, last: Entry) -> None:
    """The only way to notice a commit that was cut at the end of a line."""
    try:
        recorded = msgspec.json.decode(storage.read(checksum.location), type=_Checksum)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return  # the table is whole without it
    sizes, deleted = state.column("size"), pc.struct_field(state.column("deletionVector"), "cardinality")
    for what, expected, found in (
        ("files", recorded.num_files, len(sizes)),
        ("bytes", recorded.table_size_bytes, pc.sum(sizes, min_count=0).as_py()),
        ("deleted rows", recorded.num_deleted_records_opt, pc.sum(deleted, min_count=0).as_py()),
    ):
        if expected is not None and expected != found:
            cause = f'the log up to it gives {found} {what}, but "{checksum.location}" says {expected}'
            raise corrupt(last.location, cause)
