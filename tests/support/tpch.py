"""TPC-H queries, data and reference answers, all from the peer's tpch extension.

The data must come from that extension too: its addresses and comments differ from tpchgen-cli's, and several of
its answers quote them.
"""

from pathlib import Path

from tests.support.answers import assert_same_answer, parse_rows
from tests.support.peer import start_peer
from tests.support.tpc import Reference, by_number, export_tables
from tests.support.worker import Worker

QUERY_NUMBERS = range(1, 23)


def load_queries(peer: Worker) -> dict[int, str]:
    return by_number(peer, "SELECT query_nr, query FROM tpch_queries()")


def generate_reference(folder: Path, scale: float) -> Reference:
    """The extension has answers for scales 0.01, 0.1 and 1."""
    with start_peer() as peer:
        peer.call("query", f"CALL dbgen(sf = {scale})")
        export_tables(peer, folder)
        queries, answers = load_queries(peer), {}
        printed = by_number(peer, f"SELECT query_nr, answer FROM tpch_answers() WHERE scale_factor = {scale}")
        for number in QUERY_NUMBERS:
            # The answers are text. The peer's own run gives their types, and proves that they fit this data.
            computed = peer.call("query", queries[number])
            header, *rows = (line.split("|") for line in printed[number].splitlines())
            answers[number] = parse_rows(rows, computed.rename_columns(header).schema)
            assert_same_answer(queries[number], computed, answers[number])
    return Reference(folder, queries, answers)
