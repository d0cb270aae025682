"""The one commit path. A lost race is retried, a true conflict is 40001, and an unknown outcome deletes nothing."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from frazil.catalog import records
from frazil.catalog.store import Pointer, Store
from frazil.catalog.tables import Tables
from frazil.catalog.transaction import Transaction
from frazil.errors import Error, State
from frazil.formats.iceberg.append import Append, write_appends
from frazil.formats.iceberg.metadata import load_metadata

_ATTEMPTS = 200
_LONGEST_WAIT = 0.5


def stage_append(store: Store, tables: Tables, transaction: Transaction, key: str, append: Append) -> None:
    """Make the new rows visible to the transaction itself."""
    current = transaction.writes.get(key) or transaction.pins[key].value
    assert current is not None
    transaction.writes[key] = _appended(store, tables, current, [append], transaction.files)
    transaction.appends.setdefault(key, []).append(append)


def commit(store: Store, tables: Tables, transaction: Transaction, sleep: Callable[[float], None]) -> None:
    """After any exception, call `abandon`."""
    if not transaction.writes:
        return
    staged = {key: Pointer(transaction.pins[key].version, value) for key, value in transaction.writes.items()}
    for wait in _backoff():
        written: list[str] = []
        try:
            changes = _rebased(store, tables, transaction, staged, written)
        finally:
            transaction.files += written
        # Until the store answers, the files may be a table's, whatever interrupts us.
        ours, transaction.files = transaction.files, []
        if store.swap(changes):
            return
        transaction.files = [location for location in ours if location not in written]
        _delete(tables, written)
        sleep(wait)
    raise _conflict()


def abandon(tables: Tables, transaction: Transaction) -> None:
    _delete(tables, transaction.files)
    transaction.files = []


def _rebased(
    store: Store, tables: Tables, transaction: Transaction, staged: dict[str, Pointer], written: list[str]
) -> dict[str, Pointer]:
    changes = {}
    for key, now in store.read([*staged, *transaction.namespaces_used]).items():
        if key in staged and staged[key].version == now.version:
            changes[key] = staged[key]
        elif now.value is not None and key in transaction.appends:
            changes[key] = Pointer(now.version, _appended(store, tables, now.value, transaction.appends[key], written))
        elif now.value is not None and key not in staged:
            # A new version of the namespace makes a concurrent DROP NAMESPACE look again.
            changes[key] = now
        else:
            raise _conflict()
    return changes


def _appended(store: Store, tables: Tables, blob_name: str, appends: Sequence[Append], written: list[str]) -> str:
    blob = store.get_blob(blob_name)
    record = records.decode_relation(blob)
    assert isinstance(record, records.TableRecord)
    location = write_appends(
        tables.storage, load_metadata(tables.storage, tables.location_of(record)), appends, written
    )
    return store.put_blob(records.updated(blob, location=tables.portable(location)))


def _backoff() -> Iterator[float]:
    for attempt in range(_ATTEMPTS):
        yield random.uniform(0, min(0.01 * 1.5**attempt, _LONGEST_WAIT))


def _delete(tables: Tables, files: Sequence[str]) -> None:
    for location in files:
        # A file left behind is only waste; the error that matters is the one on its way to the user.
        with suppress(Error):
            tables.storage.delete(location)


def _conflict() -> Error:
    message = "could not commit: another connection changed the same table, view or namespace"
    return Error(State.SERIALIZATION_FAILURE, message, "Run the transaction again.")
