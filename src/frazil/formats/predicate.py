"""Conditions that pruning understands. NOT is already pushed to the leaves, and no leaf but IsNull accepts a NULL.

Values are in their stored form: an int for booleans, integers, dates (days), times and timestamps (ticks) and
decimals (unscaled), a float that is not NaN, and bytes for text, binary and UUIDs.
"""

from dataclasses import dataclass

from frazil.sql.types import Field

Value = int | float | bytes


@dataclass(frozen=True, slots=True)
class Range:
    """An absent end is unbounded. NaN ranks above every number, so it is in any range with no `high`."""

    field: Field
    low: Value | None = None
    high: Value | None = None
    low_open: bool = False
    high_open: bool = False


@dataclass(frozen=True, slots=True)
class In:
    field: Field
    values: tuple[Value, ...]  # sorted


@dataclass(frozen=True, slots=True)
class NotIn:
    field: Field
    values: tuple[Value, ...]  # sorted


@dataclass(frozen=True, slots=True)
class IsNull:
    field: Field


@dataclass(frozen=True, slots=True)
class NotNull:
    field: Field


@dataclass(frozen=True, slots=True)
class And:
    terms: tuple["Predicate", ...]


@dataclass(frozen=True, slots=True)
class Or:
    terms: tuple["Predicate", ...]


@dataclass(frozen=True, slots=True)
class Opaque:
    """A condition that any row may pass or fail."""


Leaf = Range | In | NotIn | IsNull | NotNull
Predicate = Leaf | And | Or | Opaque

ALWAYS = And(())
NEVER = Or(())
OPAQUE = Opaque()
