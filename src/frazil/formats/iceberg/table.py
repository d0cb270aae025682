"""The current snapshot of an Iceberg table, in the common model."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from frazil.formats.iceberg.deletes import DeleteIndex
from frazil.formats.iceberg.manifest import load_manifests
from frazil.formats.iceberg.manifest_list import DATA, DELETES, ManifestFile, ManifestList, load_manifest_list
from frazil.formats.iceberg.metadata import Metadata, load_metadata
from frazil.formats.iceberg.name_mapping import faithfully_mapped, name_mapping, split_by_layout
from frazil.formats.predicate import OPAQUE, And, Opaque, Or, Predicate
from frazil.formats.pruning import Match, evaluate
from frazil.formats.snapshot import Files, Selection, merge
from frazil.sql.types import StructType
from frazil.storage.store import Storage

_BYTES_PER_DELETE_FILE = 512


class IcebergSnapshot:
    def __init__(self, storage: Storage, metadata: Metadata, pending: Sequence[ManifestFile] = ()) -> None:
        """`pending` are the manifests that the reading transaction has appended, and not yet committed."""
        self._storage, self._pending = storage, pending
        self.metadata = metadata

    @property
    def id(self) -> int | None:
        return int(self.metadata.snapshot["snapshot-id"]) if self.metadata.snapshot else None

    @property
    def identity(self) -> str:
        return f"iceberg {self.metadata.json.get('table-uuid')} {self.metadata.relocation.actual}"

    @property
    def schema(self) -> StructType:
        return self.metadata.schema

    @property
    def partitioning(self) -> Sequence[str]:
        return self.metadata.partitioning()

    @property
    def properties(self) -> Mapping[str, str]:
        return {"format-version": str(self.metadata.format_version), **self.metadata.properties}

    def select(self, predicate: Predicate) -> Selection:
        storage, metadata = self._storage, self.metadata
        if (mapping := name_mapping(metadata)) is not None:
            predicate = _only_on(faithfully_mapped(metadata, mapping), predicate)
        listing = load_manifest_list(storage, metadata)
        if self._pending:
            sequence = metadata.json["last-sequence-number"] + 1
            pending = (replace(manifest, sequence_number=sequence) for manifest in self._pending)
            listing = ManifestList([*pending, *listing.manifests], metadata)
        manifests = load_manifests(storage, metadata, listing.select(DATA, predicate))
        deletes = self._delete_index(listing, predicate)
        groups, all_rows_pass = [], True
        for manifest in manifests:
            matches = evaluate(predicate, manifest)
            if not matches.any():
                continue
            kept = np.flatnonzero(matches)
            all_rows_pass &= bool((matches[kept] == Match.ALL).all())
            if manifest.unreadable:
                manifest.require_readable(kept.tolist())
            files = Files(
                manifest.paths,
                manifest.sizes,
                manifest.snapshot_ids,
                manifest.rows,
                constants=manifest.identity_values(self.schema),
                deletes=deletes.deletes_for(manifest, kept.tolist()) if deletes else {},
            )
            groups.append(files if len(kept) == len(files) else files.take(kept))
        groups = merge(groups)
        if mapping is not None:
            groups = [part for group in groups for part in split_by_layout(storage, group, mapping)]
        total = listing.counted_files + sum(map(len, load_manifests(storage, metadata, listing.uncounted)))
        return Selection(groups, total, all_rows_pass, listing.data_manifests, len(manifests))

    def _delete_index(self, listing: ManifestList, predicate: Predicate) -> DeleteIndex | None:
        listed = listing.select(DELETES, predicate)
        if not listed:
            return None

        def load() -> tuple[DeleteIndex, int]:
            manifests = load_manifests(self._storage, self.metadata, listed)
            size = sum(manifest.size_in_memory + _BYTES_PER_DELETE_FILE * len(manifest) for manifest in manifests)
            return DeleteIndex(self._storage, self.metadata, manifests), size

        paths = tuple(manifest.manifest_path for manifest in listed)
        return self._storage.memo.get(("iceberg delete index", self.identity, self.metadata.location, paths), load)


def _only_on(field_ids: Collection[int | None], predicate: Predicate) -> Predicate:
    if isinstance(predicate, And | Or):
        return type(predicate)(tuple(_only_on(field_ids, term) for term in predicate.terms))
    return predicate if isinstance(predicate, Opaque) or predicate.field.id in field_ids else OPAQUE


def open_iceberg(storage: Storage, metadata_location: str, pending: Sequence[ManifestFile] = ()) -> IcebergSnapshot:
    return IcebergSnapshot(storage, load_metadata(storage, metadata_location), pending)
