"""Results as table, CSV or JSON text, a piece at a time. Each writes its ending only after the last row."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from rich.cells import cell_len

from frazil.cli.terminal import printable
from frazil.sql.render.arrays import TEXT, concat, contents
from frazil.sql.render.json_text import json_objects, json_text
from frazil.sql.render.text import column_text
from frazil.sql.types import BOOLEAN, FLOATS, INTEGERS, Column, Kind, kind_of

Batches = Iterable[pa.RecordBatch]

_ROWS_THAT_SET_WIDTHS = 1000
_NUMBERS = INTEGERS | FLOATS | {Kind.DECIMAL}


def as_table(columns: Sequence[Column], batches: Batches) -> Iterator[str]:
    rows = (row for batch in batches for row in _table_rows(batch, columns))
    names = [printable(column.name) for column in columns]
    page = list(itertools.islice(rows, _ROWS_THAT_SET_WIDTHS))
    widths = [max(map(cell_len, cells)) for cells in zip(names, *page, strict=True)]
    to_the_right = [kind_of(column.type) in _NUMBERS for column in columns]

    def line(cells: Sequence[str]) -> str:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
        if gaps and not to_the_right[-1]:
            gaps[-1] = ""
        padded = zip(cells, gaps, to_the_right, strict=True)
        return " " + " | ".join(gap + cell if right else cell + gap for cell, gap, right in padded) + "\n"

    yield line(names) + "+".join("-" * (width + 2) for width in widths) + "\n"
    count = 0
    while page:
        yield "".join(map(line, page))
        count += len(page)
        page = list(itertools.islice(rows, _ROWS_THAT_SET_WIDTHS))
    yield f"({count} row{'' if count == 1 else 's'})\n"


def as_csv(columns: Sequence[Column], batches: Batches) -> Iterator[str]:
    # The header waits for the first rows, so that a query that fails at once prints nothing.
    header = ",".join(_csv_fields(pa.array([column.name for column in columns], TEXT)).to_pylist()) + "\n"
    for batch in batches:
        fields = [_csv_fields(texts) for texts in _texts(batch, columns)]
        parts = [part for field in fields for part in (field, ",")]
        yield header + str(contents(concat(*parts[:-1], "\n")), "utf-8")
        header = ""
    yield header


def as_json(columns: Sequence[Column], batches: Batches) -> Iterator[str]:
    names, types = _distinct([column.name for column in columns]), [column.type for column in columns]
    is_empty = True
    for batch in batches:
        text = str(contents(concat(",\n", json_objects(names, batch.columns, types, batch.num_rows))), "utf-8")
        yield "[" + text[1:] if is_empty else text
        is_empty = False
    yield "[]\n" if is_empty else "\n]\n"


FORMATS: dict[str, Callable[[Sequence[Column], Batches], Iterator[str]]] = {
    "table": as_table,
    "csv": as_csv,
    "json": as_json,
}
# What follows the rows of a result that failed. CSV has no ending to leave out, so it gets a quote that never closes.
CUT_SHORT = {"table": "", "csv": '"ERROR: this result is incomplete\n', "json": "\n"}


def _texts(batch: pa.RecordBatch, columns: Sequence[Column]) -> list[pa.Array]:
    return [
        (json_text if column.type == BOOLEAN else column_text)(array, column.type)
        for array, column in zip(batch.columns, columns, strict=True)
    ]


def _table_rows(batch: pa.RecordBatch, columns: Sequence[Column]) -> Iterator[tuple[str, ...]]:
    return zip(*(map(printable, texts.fill_null("NULL").to_pylist()) for texts in _texts(batch, columns)), strict=True)


def _csv_fields(texts: pa.Array) -> pa.Array:
    """As COPY writes them: NULL is nothing, and the empty string is two quotes."""
    quoted = concat('"', pc.replace_substring(texts, '"', '""'), '"')
    return pc.if_else(pc.match_substring_regex(texts, r'^$|[",\r\n]'), quoted, texts).fill_null("")


def _distinct(names: Sequence[str]) -> list[str]:
    """a, a -> a, a_2, since JSON readers keep one value for each key."""
    chosen: list[str] = []
    for name in names:
        numbered = (f"{name}_{number}" for number in itertools.count(2))
        free = (candidate for candidate in numbered if candidate not in names and candidate not in chosen)
        chosen.append(next(free) if name in chosen else name)
    return chosen
