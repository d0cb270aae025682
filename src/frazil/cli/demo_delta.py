"""Writes the demo's Delta table the way another engine would have: Parquet files and a log."""

import json
import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

RIDERS = 1000
_CITIES = {
    "europe": ("Bergen", "Oslo", "Riga", "Tallinn", "Turku"),
    "america": ("Anchorage", "Duluth", "Halifax"),
    "asia": ("Harbin", "Sapporo"),
    "oceania": ("Dunedin", "Hobart"),
}
_COLUMNS = {"rider_id": "long", "city": "string", "region": "string"}


def write_riders(folder: Path) -> None:
    """One file for each region."""
    fields = [{"name": name, "type": type_, "nullable": True, "metadata": {}} for name, type_ in _COLUMNS.items()]
    metadata = {
        "id": str(uuid.uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}),
        "partitionColumns": ["region"],
        "configuration": {},
    }
    actions: list[object] = [{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": metadata}]
    for first_id, (region, cities) in enumerate(_CITIES.items()):
        ids = np.arange(first_id, RIDERS, len(_CITIES), dtype=np.int64)
        path = folder / f"region={region}" / "part-0.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"rider_id": ids, "city": np.array(cities)[ids**2 % 97 % len(cities)]}), path)
        added = {
            "path": path.relative_to(folder).as_posix(),
            "partitionValues": {"region": region},
            "size": path.stat().st_size,
            "modificationTime": int(path.stat().st_mtime * 1000),
            "dataChange": True,
            "stats": json.dumps({"numRecords": len(ids)}),
        }
        actions.append({"add": added})
    (folder / "_delta_log").mkdir(exist_ok=True)
    (folder / "_delta_log" / f"{0:020}.json").write_text("".join(json.dumps(action) + "\n" for action in actions))
