from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq

from frazil.engine.filesystem import Mount
from frazil.engine.plan import ParquetSource
from frazil.storage.store import Storage


def test_threads_that_share_a_file_keep_their_own_positions(tmp_path):
    pq.write_table(pa.table({"id": [1]}), path := tmp_path / "f.parquet")
    mount, data = Mount(Storage(tmp_path / "cache", 0, {}), lambda: None), path.read_bytes()
    pattern = mount.add(ParquetSource([str(path)], [len(data)], [0], [1], ((1, "id"),)), [])
    file = mount.open(pattern.replace("*", "0"))
    file.seek(4)
    with ThreadPoolExecutor(1) as other:
        assert other.submit(lambda: file.seek(20) or file.read(8)).result() == data[20:28]
    assert file.read(8) == data[4:12]
    file.close()
