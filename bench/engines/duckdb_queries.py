import pyarrow as pa

from bench.engines.timing import timed
from tests.support.peer_duckdb import PeerDuckDB


class DuckDBQueries(PeerDuckDB):
    def run(self, sql: str) -> tuple[float, pa.Table, None]:
        return *timed(lambda: self.query(sql)), None
