"""The result of a statement."""

import weakref
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from frazil.embedded.values import python_rows
from frazil.errors import Error, State
from frazil.statements.outcome import Outcome


class Result:
    """Fetch it whole, as often as you like, or stream it once. Streaming holds one batch at a time."""

    def __init__(self, outcome: Outcome, connection: object) -> None:
        self._outcome = outcome
        self._connection = connection  # which must stay open for as long as rows may be read
        self._table: pa.Table | None = None
        self._taken = False
        self._failure: Error | None = None
        self._close = weakref.finalize(self, outcome.close)

    @property
    def columns(self) -> list[str]:
        return [column.name for column in self._outcome.columns or ()]

    @property
    def profile(self) -> dict[str, Any]:
        """Complete once the last row has been read."""
        return self._outcome.profile

    @property
    def notices(self) -> list[str]:
        return self._outcome.notices

    def to_arrow(self) -> pa.Table:
        if self._table is None:
            self._table = pa.Table.from_batches(self._batches(), self._outcome.schema)
        return self._table

    def fetchall(self) -> list[tuple[Any, ...]]:
        self.to_arrow()
        return list(self)

    def to_pandas(self) -> Any:
        try:
            import pandas
        except ImportError:
            hint = "Install Frazil with its `pandas` extra."
            raise Error(State.FEATURE_NOT_SUPPORTED, "to_pandas needs pandas", hint) from None
        table = self.to_arrow()
        # By default a NULL turns a column of integers into floats, which lose digits.
        nullable = {pa.int16(): pandas.Int16Dtype(), pa.int32(): pandas.Int32Dtype(), pa.int64(): pandas.Int64Dtype()}
        series = [
            column.to_pandas(types_mapper=nullable.get if column.null_count else None) for column in table.columns
        ]
        return pandas.DataFrame(dict(enumerate(series))).set_axis(table.column_names, axis="columns")

    def close(self) -> None:
        """Stop the query, if it is still running."""
        self._close()

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        for batch in self._batches():
            yield from python_rows(batch, self._outcome.columns or ())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        reader = pa.RecordBatchReader.from_batches(self._outcome.schema, self._batches())
        return reader.__arrow_c_stream__(requested_schema)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        """Some consumers ask for a stream just to see its schema, so the rows are taken only when one is read."""
        if self._table is not None:
            yield from self._table.to_batches()
            return
        if self._taken:
            hint = "To read it more than once, call to_arrow() or fetchall() first."
            raise self._failure or Error(State.INVALID_CURSOR_STATE, "the result has already been streamed", hint)
        self._taken = True
        try:
            yield from self._outcome
        except Error as error:
            self._failure = error
            raise
