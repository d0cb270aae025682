"""What the conditions of a query say about one table's rows, as a predicate for pruning."""

from frazil.formats.predicate import ALWAYS, NEVER, OPAQUE, And, In, IsNull, NotNull, Or, Predicate, Range
from frazil.planner.comparisons import Comparisons, Subject
from frazil.planner.constants import FAMILIES, Family
from frazil.planner.scope import Origin, TableUse, origins_of
from frazil.sql.bound import Constant, Expr, constant_text
from frazil.sql.types import Kind, Primitive, Type

_NEGATION = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "=": "<>", "<>": "="}
_MIRROR = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "<>": "<>"}
_MOMENTS = (Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ)


def predicate_for(use: TableUse, comparisons: Comparisons) -> Predicate:
    translator = _Translator(use, comparisons)
    return And(tuple(translator.translate(condition, False) for condition in use.filters))


class _Translator:
    def __init__(self, use: TableUse, comparisons: Comparisons) -> None:
        self._use, self._comparisons = use, comparisons

    def translate(self, test: Expr, negated: bool) -> Predicate:
        """The rows for which `test` is true or, if `negated`, false. A row for which it is NULL is in neither."""
        name, operands = test.name, test.operands
        if isinstance(test, Constant):
            return ALWAYS if test.value is (not negated) else NEVER
        if name == "not":
            return self.translate(operands[0], not negated)
        if name in ("and", "or"):
            terms = tuple(self.translate(term, negated) for term in operands)
            return And(terms) if (name == "and") != negated else Or(terms)
        if name in ("is null", "is not null"):
            return self._null_test(operands[0], negated != (name == "is not null"))
        if name in ("is true", "is false") and not negated:
            return self.translate(operands[0], name == "is false")
        if name in _NEGATION:
            return self._comparison(_NEGATION[name] if negated else name, *operands)
        if name in ("in", "~~", "^@", "starts_with") and (subject := self._subject(operands[0])):
            if name == "in":
                return self._comparisons.among(subject, operands[1:], negated)
            pattern = constant_text(operands[1])
            return (
                OPAQUE
                if pattern is None or negated or subject.type.kind is not Kind.STRING
                else _prefix(subject, pattern, name == "~~")
            )
        subject = self._subject(test)
        return In(subject.field, (int(not negated),)) if subject and subject.type.kind is Kind.BOOLEAN else OPAQUE

    def _null_test(self, operand: Expr, negated: bool) -> Predicate:
        origin = self._origin(operand)
        if origin is None or (subject := self._subject(operand)) is None:
            return OPAQUE
        if negated:
            return NotNull(subject.field)
        # Skipping the rows that an outer join would have matched makes new NULLs.
        return OPAQUE if origin.null_extended else IsNull(subject.field)

    def _comparison(self, operator: str, left: Expr, value: Expr) -> Predicate:
        if (subject := self._subject(left)) is None:
            subject, value, operator = self._subject(value), left, _MIRROR[operator]
        if subject is None:
            return OPAQUE
        if operator in ("=", "<>"):
            return self._comparisons.among(subject, [value], operator == "<>")
        low, high = (value, None) if operator in (">", ">=") else (None, value)
        return self._comparisons.between(subject, low, high, operator == ">", operator == "<")

    def _origin(self, value: Expr) -> Origin | None:
        own = (origin for origin in origins_of(value) if origin.use is self._use)
        return next((origin for origin in own if all(cte.references == 1 for cte in origin.through)), None)

    def _subject(self, value: Expr) -> Subject | None:
        """Only the column itself, widened or as its date: bounds say nothing of any other expression."""
        if value.name == "cast" and _widens(value.operands[0].type, value.type):
            value = value.operands[0]
        as_date = value.name in ("cast", "date") and value.type == Primitive(Kind.DATE)
        origin = self._origin(value.operands[0] if as_date else value)
        if origin is None or not isinstance(type_ := origin.field.type, Primitive) or type_.kind not in FAMILIES:
            return None
        if as_date and type_.kind not in _MOMENTS:
            return None
        return Subject(origin.field, type_, as_date and type_.kind is not Kind.DATE)


def _widens(source: Type, target: Type) -> bool:
    """Whether `Comparisons` allows for all that this cast does to a value."""
    if not isinstance(source, Primitive) or not isinstance(target, Primitive):
        return False
    if source.kind in _MOMENTS and target.kind in _MOMENTS:
        return _MOMENTS.index(source.kind) < _MOMENTS.index(target.kind)
    families = FAMILIES.get(source.kind), FAMILIES.get(target.kind)
    if families == (Family.EXACT, Family.EXACT):
        return target.scale >= source.scale
    return families in ((Family.EXACT, Family.FLOAT), (Family.BYTES, Family.BYTES)) or (source.kind, target.kind) == (
        Kind.FLOAT,
        Kind.DOUBLE,
    )


def _prefix(subject: Subject, pattern: str, is_like: bool) -> Predicate:
    prefix = pattern.replace("_", "%").replace("\\", "%").partition("%")[0] if is_like else pattern
    # No UTF-8 text holds the byte FF.
    starts_with = Range(subject.field, prefix.encode(), prefix.encode() + b"\xff")
    return starts_with if pattern == f"{prefix}%" or not is_like else And((starts_with, OPAQUE))
