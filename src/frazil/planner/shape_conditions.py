"""Turns a test of a stored shape against a constant one into the boxes that a file must meet."""

from frazil.errors import Error
from frazil.formats.predicate import NEVER, OPAQUE, Meets, Or, Predicate
from frazil.planner.constants import Evaluate, values_of
from frazil.planner.scope import TableUse
from frazil.planner.subjects import stored_in
from frazil.sql.bound import Expr
from frazil.sql.library.geometry.extents import planar_boxes, spherical_boxes
from frazil.sql.library.geometry.planar import MEETING
from frazil.sql.library.geometry.shapes import SHAPE_KINDS
from frazil.sql.types import Kind, kind_of


def implies_nearness(test: Expr, negated: bool) -> bool:
    names = ("st_disjoint",) if negated else (*MEETING, "&&", "st_equals", "st_dwithin")
    return test.name in names and kind_of(test.operands[0].type) in SHAPE_KINDS


def near(use: TableUse, test: Expr, evaluate: Evaluate) -> Predicate:
    for own, other in (test.operands[:2], test.operands[1::-1]):
        while own.name in ("cast", "st_setsrid") and kind_of(own.operands[0].type) is kind_of(own.type):
            own = own.operands[0]
        if (stored := stored_in(use, own)) and (values := values_of([other, *test.operands[2:3]], evaluate)):
            if None in values:
                return NEVER
            wkb, distance = values[0], sum(values[1:])
            around = spherical_boxes if kind_of(own.type) is Kind.GEOGRAPHY else planar_boxes
            try:
                boxes = around(wkb, distance) if distance >= 0 else None
            except Error:
                return OPAQUE  # The query itself reports it, if it gets that far.
            return Or(tuple(Meets(stored.field, *box) for box in boxes)) if boxes else OPAQUE
    return OPAQUE
