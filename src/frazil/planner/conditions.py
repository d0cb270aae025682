"""What the conditions of a query say about one table's rows, as a predicate for pruning."""

from sqlglot import exp

from frazil.formats.predicate import ALWAYS, NEVER, OPAQUE, And, In, IsNull, NotNull, Or, Predicate, Range
from frazil.planner.comparisons import Comparisons, Subject
from frazil.planner.constants import FAMILIES
from frazil.planner.scope import Origin, TableUse, origins_of
from frazil.sql import nodes
from frazil.sql.types import Kind, Primitive, kind_of

_Operator = type[exp.Expr]
_NEGATION: dict[_Operator, _Operator] = {
    exp.LT: exp.GTE,
    exp.LTE: exp.GT,
    exp.GT: exp.LTE,
    exp.GTE: exp.LT,
    exp.EQ: exp.NEQ,
    exp.NEQ: exp.EQ,
}
_MIRROR: dict[_Operator, _Operator] = {
    exp.LT: exp.GT,
    exp.LTE: exp.GTE,
    exp.GT: exp.LT,
    exp.GTE: exp.LTE,
    exp.EQ: exp.EQ,
    exp.NEQ: exp.NEQ,
}


def predicate_for(use: TableUse, comparisons: Comparisons) -> Predicate:
    translator = _Translator(use, comparisons)
    return And(tuple(translator.translate(found.clause.args[found.key], False) for found in use.filters))


class _Translator:
    def __init__(self, use: TableUse, comparisons: Comparisons) -> None:
        self._use, self._comparisons = use, comparisons

    def translate(self, node: exp.Expr, negated: bool) -> Predicate:
        """The rows for which `node` is true or, if `negated`, false. A row for which it is NULL is in neither."""
        node = nodes.unwrap(node)
        negated ^= bool(node.args.get("negate"))
        if isinstance(node, exp.Not):
            return self.translate(node.this, not negated)
        if isinstance(node, exp.And | exp.Or):
            terms = tuple(self.translate(term, negated) for term in node.flatten(unnest=False))
            return And(terms) if isinstance(node, exp.And) != negated else Or(terms)
        if isinstance(node, exp.Boolean):
            return ALWAYS if node.this != negated else NEVER
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
            return self._null_test(node.this, negated)
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Boolean) and not negated:
            return self.translate(node.this, not node.expression.this)
        if type(node) in _NEGATION:
            return self._comparison(node, negated)
        if isinstance(node, exp.Between | exp.In | exp.Like):
            subject = self._subject(node.this)
            return self._test(subject, node, negated) if subject else OPAQUE
        subject = self._subject(node)
        return In(subject.field, (int(not negated),)) if subject and subject.type.kind is Kind.BOOLEAN else OPAQUE

    def _null_test(self, operand: exp.Expr, negated: bool) -> Predicate:
        origin, subject = self._origin(operand), self._subject(operand)
        if origin is None or subject is None:
            return OPAQUE
        if negated:
            return NotNull(subject.field)
        # Skipping the rows that an outer join would have matched makes new NULLs.
        return OPAQUE if origin.null_extended else IsNull(subject.field)

    def _comparison(self, node: exp.Expr, negated: bool) -> Predicate:
        operator = type(node)
        subject, value = self._subject(node.this), node.expression
        if subject is None:
            subject, value, operator = self._subject(node.expression), node.this, _MIRROR[operator]
        if subject is None:
            return OPAQUE
        if isinstance(value, exp.Any) and operator is exp.EQ:
            listed = nodes.unwrap(value.this)
            values = listed.expressions if isinstance(listed, exp.Array) else []
            # Strings in an array are text, and don't take the column's type.
            comparable = subject.type.kind is Kind.STRING or not any(value.is_string for value in values)
            return self._comparisons.among(subject, values, negated) if values and comparable else OPAQUE
        operator = _NEGATION[operator] if negated else operator
        if operator in (exp.EQ, exp.NEQ):
            return self._comparisons.among(subject, [value], operator is exp.NEQ)
        low, high = (value, None) if operator in (exp.GT, exp.GTE) else (None, value)
        return self._comparisons.between(subject, low, high, operator is exp.GT, operator is exp.LT)

    def _test(self, subject: Subject, node: exp.Expr, negated: bool) -> Predicate:
        if isinstance(node, exp.In):
            return self._comparisons.among(subject, node.expressions, negated) if node.expressions else OPAQUE
        if isinstance(node, exp.Like):
            is_text = subject.type.kind is Kind.STRING and node.expression.is_string
            return _like(subject, node.expression.name) if is_text and not negated else OPAQUE
        if node.args.get("symmetric"):
            return OPAQUE
        low, high = node.args["low"], node.args["high"]
        if negated:
            return self._comparisons.outside(subject, low, high)
        return self._comparisons.between(subject, low, high, False, False)

    def _origin(self, node: exp.Expr) -> Origin | None:
        own = (origin for origin in origins_of(node) if origin.use is self._use)
        return next((origin for origin in own if all(cte.references == 1 for cte in origin.through)), None)

    def _subject(self, node: exp.Expr) -> Subject | None:
        """Only the column itself or its date: bounds say nothing of any other expression."""
        node = nodes.unwrap(node)
        as_date = type(node) is exp.Cast and kind_of(node.meta.get("type")) is Kind.DATE
        origin = self._origin(node.this if as_date else node)
        if origin is None or not isinstance(type_ := origin.field.type, Primitive) or type_.kind not in FAMILIES:
            return None
        if as_date and type_.kind not in (Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ):
            return None
        return Subject(origin.field, type_, as_date and type_.kind is not Kind.DATE)


def _like(subject: Subject, pattern: str) -> Predicate:
    prefix = pattern.replace("_", "%").partition("%")[0]
    # No UTF-8 text holds the byte FF.
    starts_with = Range(subject.field, prefix.encode(), prefix.encode() + b"\xff")
    return starts_with if pattern == f"{prefix}%" else And((starts_with, OPAQUE))
