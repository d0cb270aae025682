"""TPC-H's lineitem with 5% of its rows deleted, once by each kind of Iceberg delete.

The three versions share the data files that PyIceberg wrote for the TPC-H benchmark, and lose the same rows: those of
a random 5% of the suppliers, so the gaps are spread over every page. There is a position delete file for each data
file, or a deletion vector for each, or one equality delete file of supplier keys. PyIceberg writes none of these, so
they are written here, from the specification.

Two choices suit the peer. Its time grows with the rows times the equality keys, so the key is one with few values.
And each vector has a Puffin file of its own, because the peer miscounts when one file holds several.
"""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import fastavro
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.table import StaticTable

from bench import tpch_data
from bench.generated import generate_once
from tests.support.iceberg_tables import Deleter, data_files, local

KINDS = ("positions", "vectors", "equality")
_SHARE = 0.05
_KEY = "l_suppkey"
_VECTOR_FIELDS = {
    143: ("referenced_data_file", "string"),
    144: ("content_offset", "long"),
    145: ("content_size_in_bytes", "long"),
}


@dataclass(frozen=True)
class Dataset:
    scale: float
    whole: str  # The metadata location before the deletes.
    tables: dict[str, str]  # The metadata location for each kind of delete.
    files: list[str]
    rows: int
    deleted_rows: int


def prepare(scale: float) -> Dataset:
    lineitem = tpch_data.prepare(scale).tables["lineitem"]
    # Named after the table, so that it is written again if that is.
    name = f"deletes-{scale:g}-{local(lineitem).name.removesuffix('.metadata.json')}"
    return Dataset(scale, lineitem, **generate_once(name, lambda folder: _generate(folder, lineitem)))


def _generate(folder: Path, location: str) -> dict:
    table = StaticTable.from_metadata(location)
    keys = {file: pq.read_table(local(file), columns=[_KEY])[_KEY].to_numpy() for file in data_files(table)}
    suppliers = np.unique(np.concatenate(list(keys.values())))
    doomed = np.sort(np.random.default_rng(0).choice(suppliers, round(_SHARE * len(suppliers)), replace=False))
    positions = {file: np.flatnonzero(np.isin(values, doomed)).tolist() for file, values in keys.items()}

    by_files, by_vectors, by_keys = (_Deleter(table, folder / kind) for kind in KINDS)
    by_vectors.upgrade()
    for file, rows in positions.items():
        by_files.positions({file: rows})
        by_vectors.vectors({file: rows})
    by_keys.equality(pa.table({_KEY: doomed}), [table.schema().find_field(_KEY).field_id])
    return {
        "tables": {kind: str(d.location) for kind, d in zip(KINDS, (by_files, by_vectors, by_keys), strict=True)},
        "files": [str(local(file)) for file in keys],
        "rows": sum(map(len, keys.values())),
        "deleted_rows": sum(map(len, positions.values())),
    }


class _Deleter(Deleter):
    """Works in a folder of its own, and writes manifests with every field, as the peer needs."""

    def __init__(self, table: StaticTable, folder: Path) -> None:
        folder.mkdir()
        super().__init__(shutil.copy(local(table.metadata_location), str(folder)))
        self._data_manifest = local(table.current_snapshot().manifests(table.io)[0].manifest_path)
        self._version = 2

    def upgrade(self) -> None:
        self._version = 3
        metadata = json.loads(self.location.read_text()) | {"format-version": 3, "next-row-id": 0}
        self.location.write_text(json.dumps(metadata))

    def _commit(self, files: list[dict], sequence_number: int | None) -> Path:
        if self.last_file.suffix == ".puffin":
            with self.last_file.open("ab") as puffin:
                puffin.write(_puffin_footer(files))
            files = [file | {"file_size_in_bytes": self.last_file.stat().st_size} for file in files]
        return super()._commit(files, sequence_number)

    def _write_manifest(self, files: list[dict], sequence_number: int | None) -> Path:
        with self._data_manifest.open("rb") as file:
            header = fastavro.reader(file).metadata
        schema = json.loads(header["avro.schema"])
        schema["fields"][-1]["type"]["fields"] += [
            {"name": name, "field-id": id_, "type": ["null", type_], "default": None}
            for id_, (name, type_) in _VECTOR_FIELDS.items()
        ]
        header = {key: value for key, value in header.items() if not key.startswith("avro.")}
        header |= {"content": "deletes", "format-version": str(self._version)}
        entries = [{"status": 1, "sequence_number": sequence_number, "data_file": data} for data in files]
        path = self.last_file.with_suffix(".avro")
        with path.open("wb") as file:
            fastavro.writer(file, schema, entries, metadata=header)
        return path


def _puffin_footer(vectors: list[dict]) -> bytes:
    blobs = [
        {"type": "deletion-vector-v1", "fields": [2147483645], "snapshot-id": -1, "sequence-number": -1}
        | {"offset": vector["content_offset"], "length": vector["content_size_in_bytes"]}
        | {
            "properties": {
                "referenced-data-file": vector["referenced_data_file"],
                "cardinality": str(vector["record_count"]),
            }
        }
        for vector in vectors
    ]
    payload = json.dumps({"blobs": blobs}).encode()
    return b"PFA1" + payload + len(payload).to_bytes(4, "little") + bytes(4) + b"PFA1"
