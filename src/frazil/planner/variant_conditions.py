"""Turns a predicate on what a part of a variant was converted to into one on the values that the variant holds."""

import math
from fractions import Fraction

from frazil.formats.predicate import OPAQUE, And, AtPath, In, Or, Predicate, Range
from frazil.planner.constants import FAMILIES, Family
from frazil.planner.subjects import Subject
from frazil.sql.types import Kind

_MOST_SEPARATE_VALUES = 100
# A real keeps six digits when it is cast to numeric.
_FLOAT_ERROR = Fraction(1, 10**5)


def inside_variant(predicate: Predicate, subject: Subject) -> Predicate:
    if isinstance(predicate, And | Or):
        return type(predicate)(tuple(inside_variant(term, subject) for term in predicate.terms))
    if not isinstance(predicate, Range | In):
        return OPAQUE
    family = FAMILIES[subject.type.kind]
    if family not in (Family.EXACT, Family.FLOAT):
        # The bounds of an array are those of its elements, and say nothing of its text.
        is_unsafe = family is Family.TEXT and subject.is_cast and _admits_an_array(predicate)
        return OPAQUE if is_unsafe else _at_path(subject, subject.type.kind, predicate)
    if isinstance(predicate, Range):
        return _numbers(subject, predicate)
    values = predicate.values
    ends = zip(values, values, strict=True) if len(values) <= _MOST_SEPARATE_VALUES else [(values[0], values[-1])]
    return Or(tuple(_numbers(subject, Range(subject.field, low, high)) for low, high in ends))


def _at_path(subject: Subject, kind: Kind, test: Range | In) -> AtPath:
    return AtPath(subject.field, tuple(key.encode() for key in subject.path or ()), kind, test)


def _admits_an_array(test: Range | In) -> bool:
    if isinstance(test, In):
        return any(isinstance(value, bytes) and value.startswith(b"[") for value in test.values)
    is_above = isinstance(test.low, bytes) and test.low[:1] > b"["
    return not is_above and not (isinstance(test.high, bytes) and test.high < b"[")


def _numbers(subject: Subject, range_: Range) -> Predicate:
    """Rounding and truncating both move a number by less than one unit. A range of floats has its margin already."""
    is_exact = FAMILIES[subject.type.kind] is Family.EXACT

    def beyond(end: object, outward: int) -> Fraction | None:
        if not isinstance(end, int | float):
            return None
        return Fraction(end + outward * is_exact) * Fraction(1, 10**subject.type.scale)

    low, high = beyond(range_.low, -1), beyond(range_.high, 1)
    # No exact type holds NaN, which passes a range with no upper end.
    top = high + abs(high) * _FLOAT_ERROR if high is not None else math.inf if is_exact and subject.is_cast else None
    floats = Range(subject.field, low and low - abs(low) * _FLOAT_ERROR, top)
    exact = Range(subject.field, low, high, is_exact, is_exact)
    return And((_at_path(subject, Kind.DECIMAL, exact), _at_path(subject, Kind.DOUBLE, floats)))
