"""Makes kernels callable from DuckDB's SQL, each when a plan first needs it."""

import inspect
import threading
from typing import Any

import duckdb
import pyarrow as pa

from frazil.errors import Error
from frazil.sql.bound import RAISED
from frazil.sql.kernels import Kernel
from frazil.sql.type_names import duckdb_type


class Functions:
    def __init__(self, database: duckdb.DuckDBPyConnection) -> None:
        self._database = database
        self._names: dict[Kernel, str] = {}
        self._lock = threading.Lock()

    def name_of(self, kernel: Kernel) -> str:
        with self._lock:
            if kernel not in self._names:
                self._names[kernel] = self._register(f"{kernel.function.rpartition(':')[2]}_{len(self._names)}", kernel)
            return self._names[kernel]

    def _register(self, name: str, kernel: Kernel) -> str:
        def run(*arrays: pa.ChunkedArray) -> pa.Array:
            try:
                return kernel.run([array.combine_chunks() for array in arrays])
            except Error as error:
                # Only its text comes through DuckDB.
                raise RuntimeError(f"{RAISED}{error.sqlstate} {error.message}") from None

        # DuckDB counts the function's parameters.
        places = (inspect.Parameter(f"p{n}", inspect.Parameter.POSITIONAL_ONLY) for n in range(len(kernel.parameters)))
        run.__signature__ = inspect.Signature(list(places))  # type: ignore[attr-defined]
        *parameters, result = (self._database.sqltype(duckdb_type(t)) for t in (*kernel.parameters, kernel.result))
        options: dict[str, Any] = {"type": "arrow", "null_handling": "special"}
        self._database.create_function(f"frazil_{name}", run, [*parameters], result, **options)
        return f"frazil_{name}"
