"""The Frazil statements that set up a lake, as text, so that any client can send them."""

from collections.abc import Iterable, Mapping


def register_tables(tables: Mapping[str, str]) -> list[str]:
    return [f"CALL system.register_table('{name}', '{location}')" for name, location in tables.items()]


def warm_tables(names: Iterable[str]) -> list[str]:
    return [f"CALL system.warm('{name}')" for name in names]


def execute(db, statements: Iterable[str]) -> None:
    for statement in statements:
        db.sql(statement).fetchall()
