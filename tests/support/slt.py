"""Runs .slt files on Frazil and on PostgreSQL, both through psycopg.

A file is blocks with blank lines between them, and `#` lines before a block are comments. A block is `statement` and
SQL that must succeed; `error <SQLSTATE>` and SQL that must fail in that class; or `query`, SQL, `----`, the column
names, and the rows as cells.py writes them. Each file gets a new database, made by the setup.sql beside it.
"""

import argparse
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import psycopg

from frazil.service.lake import Lake
from tests.server.harness import connect, serving
from tests.support.cells import cell, same_row
from tests.support.postgres import postgres_server
from tests.support.tools import CHECKOUT

CORE = CHECKOUT / "tests/core/slt"
CONFORMANCE = CHECKOUT / "tests/conformance"
FRAZIL_ONLY = CORE / "extras.slt"

_BLOCK = re.compile(
    r"(?P<comment>(?:#[^\n]*\n+)*)(?P<directive>statement|query|error(?: \w{5})?)\n"
    r"(?P<sql>.+?)(?:\n----\n(?P<answer>.*?))?(?:\n\n+|\n*\Z)",
    re.DOTALL,
)


@dataclass(frozen=True)
class Block:
    directive: str
    sql: str
    answer: tuple[str, ...] = ()
    comment: str = ""
    line: int = 0

    def __str__(self) -> str:
        return "\n".join([self.comment + self.directive, self.sql, *(["----", *self.answer] if self.answer else [])])


@dataclass(frozen=True)
class Mismatch:
    path: Path
    expected: Block
    actual: Block

    def __str__(self) -> str:
        wanted, got = ("\n    ".join([block.directive, *block.answer]) for block in (self.expected, self.actual))
        return f"{self.path.name}:{self.expected.line}: {self.expected.sql}\n  expected {wanted}\n  got {got}\n"


def read_blocks(path: Path) -> list[Block]:
    text, blocks, position, line = path.read_text(encoding="utf-8"), [], 0, 1
    while position < len(text):
        if not (found := _BLOCK.match(text, position)):
            raise ValueError(f"{path}:{line}: expected `statement`, `query` or `error`, then SQL")
        answer = tuple(found["answer"].split("\n")) if found["answer"] else ()
        first = line + found["comment"].count("\n")
        blocks.append(Block(found["directive"], found["sql"], answer, found["comment"], first))
        position, line = found.end(), line + found[0].count("\n")
    return blocks


def setup_blocks(path: Path) -> list[Block]:
    statements = path.with_name("setup.sql").read_text(encoding="utf-8").split(";\n")
    return [Block("statement", sql.strip()) for sql in statements if sql.strip()]


@contextmanager
def new_frazil() -> Iterator[psycopg.Connection]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Lake(folder, memory_limit="1GB", threads=2) as lake,
        serving(lake) as port,
        connect(port, user="admin", autocommit=True, prepare_threshold=None) as connection,
    ):
        yield connection


@contextmanager
def new_postgres(url: str) -> Iterator[psycopg.Connection]:
    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public; SET statement_timeout = '30s'")
        yield connection


def run(connection: psycopg.Connection, block: Block) -> Block:
    """The block with this server's answer. An error's answer is its message, which is never compared."""
    try:
        result = connection.execute(block.sql.encode()).pgresult
    except psycopg.Error as error:
        if error.sqlstate is None:
            raise
        return replace(block, directive=f"error {error.sqlstate}", answer=(error.diag.message_primary,))
    if block.directive == "statement" or not result.nfields:
        return replace(block, directive="statement", answer=())
    columns = range(result.nfields)
    lines = [" | ".join(result.fname(column).decode() for column in columns)]
    for row in range(result.ntuples):
        values = [(result.get_value(row, column), result.ftype(column)) for column in columns]
        lines.append(" | ".join(cell(None if value is None else value.decode(), oid) for value, oid in values))
    return replace(block, directive="query", answer=tuple(lines))


def matches(expected: Block, actual: Block, *, floats_for_numerics: bool = False) -> bool:
    if expected.directive.startswith("error "):
        return expected.directive[:-3] == actual.directive[:-3]
    if (expected.directive, expected.answer[:1]) != (actual.directive, actual.answer[:1]):
        return False
    return len(expected.answer) == len(actual.answer) and all(
        same_row(wanted, got, floats_for_numerics=floats_for_numerics)
        for wanted, got in zip(expected.answer, actual.answer, strict=True)
    )


def mismatches(connection: psycopg.Connection, path: Path, blocks: Iterable[Block] | None = None) -> list[Mismatch]:
    """Runs the setup and the file, or `blocks` in their place."""
    lenient = path.resolve().parent == CORE
    found = []
    for block in [*setup_blocks(path), *read_blocks(path)] if blocks is None else blocks:
        if not matches(block, actual := run(connection, block), floats_for_numerics=lenient):
            found.append(Mismatch(path, block, actual))
    return found


def record(url: str, path: Path) -> None:
    """Writes PostgreSQL's answers into the file, and prints each block whose kind changes, as a typo's would."""
    recorded = []
    with new_postgres(url) as connection:
        for block in setup_blocks(path):
            connection.execute(block.sql.encode())
        for block in read_blocks(path):
            actual = run(connection, block)
            if actual.directive[:5] != block.directive[:5]:
                print(Mismatch(path, block, actual))
                if block.directive == "statement":
                    sys.exit(f"{path} was left as it was")
            recorded.append(actual if actual.directive == "query" else replace(actual, answer=()))
    path.write_text("\n\n".join(map(str, recorded)) + "\n", encoding="utf-8")


def _check(path: Path) -> bool:
    with new_frazil() as connection:
        found = mismatches(connection, path)
    asked = sum(block.directive != "statement" for block in read_blocks(path))
    print(*found, f"{path.name}: {len(found)} mismatches in {asked} queries", sep="\n")
    return not found


def main() -> None:
    parser = argparse.ArgumentParser(description="Fills in the answers of .slt files from a real PostgreSQL.")
    parser.add_argument("--frazil", action="store_true", help="change nothing; run Frazil and print its mismatches")
    parser.add_argument("files", nargs="+", type=Path)
    arguments = parser.parse_args()
    if arguments.frazil:
        passed = [_check(path) for path in arguments.files]
        sys.exit(0 if all(passed) else 1)
    with postgres_server() as url:
        for path in arguments.files:
            if path.resolve() == FRAZIL_ONLY:
                print(f"{path} was left as it was: PostgreSQL has no answers for it")
            else:
                record(url, path)


if __name__ == "__main__":
    main()
