"""What a table asks of its readers, and whether Frazil can do it."""

from frazil.errors import Error, State, unsupported
from frazil.formats.delta.actions import Metadata, Protocol

_READER_VERSIONS = (1, 2, 3)
_READER_FEATURES = frozenset(
    {
        "columnMapping",
        "deletionVectors",
        "timestampNtz",
        "typeWidening",
        "typeWidening-preview",
        "v2Checkpoint",
        "vacuumProtocolCheck",
        "variantShredding",
        "variantShredding-preview",
        "variantType",
        "variantType-preview",
    }
)
_CATALOG_FEATURES = frozenset({"catalogManaged", "catalogOwned-preview"})
_COORDINATOR_PROPERTIES = ("delta.coordinatedCommits.commitCoordinator", "delta.managedCommit.commitOwner")
_CATALOG_HINT = "A catalog decides which commits this table has, so its folder alone may lack the newest ones."


def check_readable(table: str, protocol: Protocol, metadata: Metadata) -> None:
    if protocol.min_reader_version not in _READER_VERSIONS:
        raise unsupported(f'Delta reader version {protocol.min_reader_version}, which "{table}" needs,')
    for feature in protocol.reader_features or ():
        if feature not in _READER_FEATURES:
            hint = _CATALOG_HINT if feature in _CATALOG_FEATURES else None
            raise unsupported(f'the Delta reader feature "{feature}", which "{table}" needs,', hint)
    for name, value in (metadata.configuration or {}).items():
        if value and name.startswith(_COORDINATOR_PROPERTIES):
            raise unsupported(f'the Delta property "{name}", which "{table}" sets,', _CATALOG_HINT)
    if metadata.format.provider.lower() != "parquet":
        raise unsupported(f'the data file format "{metadata.format.provider}" of "{table}"')


def mapping_mode(table: str, protocol: Protocol, metadata: Metadata) -> str:
    """`none`, `name` or `id`."""
    mode = ((metadata.configuration or {}).get("delta.columnMapping.mode") or "none").lower()
    if mode not in ("none", "name", "id"):
        raise unsupported(f'the column mapping mode "{mode}" of "{table}"')
    if mode == "none" or protocol.min_reader_version == 2 or "columnMapping" in (protocol.reader_features or ()):
        return mode
    # The protocol says to ignore the mode here, but a writer that honored it left files that would read as NULLs.
    if "delta.columnMapping.physicalName" in (metadata.schema_string or ""):
        raise Error(State.DATA_CORRUPTED, f'the Delta table "{table}" maps its columns, but its protocol does not')
    return "none"
