"""Finds the definition that a call or a cast means, and builds its expression."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, lru_cache

from frazil.errors import Error, State
from frazil.sql.bound import Constant, Expr, Trait, apply, constant, each, field_of, number, once, sql, traits_of
from frazil.sql.coercion import Coercions, as_decimal, resolved
from frazil.sql.environment import Environment
from frazil.sql.library.definitions import Call, Definition, Lambda, Library, Modifiers, Role
from frazil.sql.library.json.keys import comparison_key
from frazil.sql.library.signatures import Wanted, best_matches, element_type, parse_signature
from frazil.sql.names import quote_name
from frazil.sql.type_names import duckdb_type
from frazil.sql.types import (
    BOOLEAN,
    DOUBLE,
    INTEGERS,
    NANOSECONDS,
    NUMERIC,
    STRING,
    TIMESTAMPTZ,
    UNKNOWN,
    Kind,
    ListType,
    MapType,
    Primitive,
    StructType,
    Type,
    kind_of,
    list_of,
    shape_of,
    struct_of,
    walk,
)
from frazil.sql.values import INFINITE_TICKS

COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")
_NO_MODIFIERS = Modifiers()
_WITH_OWN_COMPARISONS = frozenset({Kind.VARIANT, Kind.GEOMETRY, Kind.GEOGRAPHY})
_CONTAINERS = {ListType: "anyarray", StructType: "struct", MapType: "map"}


@dataclass(frozen=True, slots=True)
class Resolver:
    dialect: str
    library: Library
    coercions: Coercions
    environment: Environment

    def roles(self, name: str) -> set[Role]:
        return {definition.role for definition in self.library.definitions.get(name, ())}

    def returns_sets(self, name: str) -> bool:
        return any("-> setof " in definition.signature for definition in self.library.definitions.get(name, ()))

    def call(
        self,
        name: str,
        arguments: Sequence[Expr | Lambda],
        modifiers: Modifiers = _NO_MODIFIERS,
        names: Sequence[str | None] = (),
        roles: Sequence[Role] = (Role.SCALAR,),
    ) -> Expr:
        """A set comes back as an array, with the trait SET."""
        given = tuple(argument.type if isinstance(argument, Expr) else UNKNOWN for argument in arguments)
        names = tuple(names) or (None,) * len(given)
        if name in COMPARISONS and len(given) == 2 and not self._has_own_comparison(name, given):
            return self._comparison(name, [value for value in arguments if isinstance(value, Expr)])
        definition, places = _choose(self.library, self.coercions, name, given, names, tuple(roles))
        signature = parse_signature(definition.signature)
        element = element_type([signature.parameters[place].type for place in places], given, self.coercions) or UNKNOWN
        if kind_of(element) is Kind.DECIMAL and UNKNOWN in given:
            # A quoted number keeps its own digits.
            wanted = zip(arguments, (signature.parameters[place].type for place in places), strict=True)
            shared = [value for value, want in wanted if want == "anyelement" and isinstance(value, Expr)]
            element = self.common_of([Expr("", element), *shared], name)
        passed: list[Expr | Lambda] = []
        for place, parameter in enumerate(signature.parameters):
            values = [value for value, own in zip(arguments, places, strict=True) if own == place]
            passed += [self._passed(v, parameter.type, element) for v in values or [_default(parameter.default)]]
        operands = tuple(value for value in passed if isinstance(value, Expr))
        result = operands[0].type if signature.result == "same" else _concrete(signature.result, element) or UNKNOWN
        built = definition.build(
            Call(self, name, list_of(result) if signature.returns_set else result, modifiers), *passed
        )
        if isinstance(built, Constant) and not signature.returns_set:
            return built
        return Expr(
            built.sql, built.type, built.traits | Trait.SET if signature.returns_set else built.traits, name, operands
        )

    def _passed(self, value: Expr | Lambda, wanted: Wanted, element: Type) -> Expr | Lambda:
        if isinstance(value, Lambda) != (wanted == "lambda"):
            raise Error(State.UNDEFINED_FUNCTION, "a lambda and a value can't stand for each other as arguments")
        if isinstance(value, Lambda):
            return value
        if wanted in ("struct", "map") and value.type == UNKNOWN:
            raise Error(State.DATATYPE_MISMATCH, f"could not determine the type of a {wanted} argument")
        return self.cast(value, _concrete(wanted, element) or resolved(value.type))

    def unify(self, values: Sequence[Expr], what: str) -> list[Expr]:
        """All as one type. `what` names the construct, for the error."""
        common = self.common_of(values, what)
        return [self.cast(value, common) for value in values]

    def common_of(self, values: Sequence[Expr], what: str) -> Type:
        common = resolved(self.common([value.type for value in values], what))
        if kind_of(common) is not Kind.DECIMAL or (self.dialect == "spark" and what not in COMPARISONS):
            return common
        # A constant needs room for its own digits, no more and no less.
        return self.common([(self.cast(v, NUMERIC) if isinstance(v, Constant) else v).type for v in values], what)

    def comparable(self, values: Sequence[Expr], symbol: str = "=", is_list: bool = False) -> list[Expr]:
        """As the one type in which they are compared."""
        types = [value.type for value in values]
        if (common := self.coercions.common(types)) is None or kind_of(common) is Kind.JSON:
            raise unresolved(symbol, types[:2])
        if kind_of(common) is Kind.FLOAT and not set(types) <= {common, UNKNOWN} and not (is_list and values[2:]):
            return [self.cast(value, DOUBLE) for value in values]
        if all(kind_of(type_) in INTEGERS for type_ in types):
            return list(values)  # DuckDB widens them itself, and better
        if kind_of(common) in NANOSECONDS and not all(isinstance(value, Constant) for value in values):
            return [self._as_nanoseconds(value, common) for value in values]
        if kind_of(common) is Kind.DECIMAL and isinstance(exact := self.common_of(values, symbol), Primitive):
            return [self._clamped(value, exact) for value in values]
        alike = self.unify(values, symbol)
        if kind_of(common) is Kind.JSONB:
            return [comparison_key(value, symbol) for value in alike]
        return [self.cast(value, STRING) for value in alike] if kind_of(common) is Kind.CHAR else alike

    def _clamped(self, value: Expr, target: Primitive) -> Expr:
        """A value too large for the places that another needs still compares as the larger."""
        whole = target.precision - target.scale
        if not isinstance(value.type, Primitive) or (own := as_decimal(value.type)).precision - own.scale <= whole:
            return self.cast(value, target)
        ends = [constant(Decimal(f"{sign}{'9' * whole}.{'9' * target.scale}"), target) for sign in "+-"]
        if isinstance(value, Constant):
            return ends[value.value < 0] if abs(value.value or 0) >= 10**whole else self.cast(value, target)
        built = sql(
            f"coalesce(TRY_CAST($1 AS {duckdb_type(target)}), CASE WHEN $1 > 0 THEN $2 WHEN $1 < 0 THEN $3 END)",
            target,
            value,
            *ends,
        )
        return Expr(built.sql, target, built.traits, "cast", (value,))

    def _as_nanoseconds(self, value: Expr, target: Type) -> Expr:
        """A constant beyond their years, such as 9999-12-31, compares with them as infinity does."""
        try:
            return self.cast(value, target)
        except Error as error:
            if error.sqlstate != State.DATETIME_FIELD_OVERFLOW:
                raise
            if not isinstance(coarse := self.cast(value, TIMESTAMPTZ), Constant):
                raise
            return constant(INFINITE_TICKS if coarse.value > 0 else -INFINITE_TICKS, target)

    def require_order(self, values: Sequence[Expr]) -> None:
        for value in values:
            if Kind.JSON in (kind_of(value.type), *(kind_of(field.type) for field in walk(value.type))):
                message = "could not identify an equality or ordering operator for type json"
                raise Error(State.UNDEFINED_FUNCTION, message, "Cast it to jsonb or to text.")

    def _has_own_comparison(self, symbol: str, given: tuple[Type, ...]) -> bool:
        return not _WITH_OWN_COMPARISONS.isdisjoint(map(kind_of, given)) and self.has_scalar(symbol, given)

    def has_scalar(self, name: str, given: tuple[Type, ...]) -> bool:
        try:
            _choose(self.library, self.coercions, name, given, (None,) * len(given), (Role.SCALAR,))
        except Error:
            return False
        return True

    def _comparison(self, symbol: str, values: Sequence[Expr]) -> Expr:
        left, right = operands = self.comparable(values, symbol)
        return Expr(f"({left.sql} {symbol} {right.sql})", BOOLEAN, traits_of(operands), symbol, (left, right))

    def common(self, types: Sequence[Type], what: str) -> Type:
        if (common := self.coercions.common(types)) is None:
            names = list(dict.fromkeys(str(type_) for type_ in types if type_ != UNKNOWN))
            raise Error(State.DATATYPE_MISMATCH, f"{what} types {' and '.join(names[:4])} cannot be matched")
        return common

    def cast(self, value: Expr, target: Type, lenient: bool = False) -> Expr:
        """The type NUMERIC itself, as opposed to an equal one, leaves an exact number with the digits that it has."""
        source = value.type
        if target is NUMERIC and isinstance(source, Primitive) and source.kind in (*INTEGERS, Kind.DECIMAL):
            if isinstance(value, Constant) and value.value is not None:
                return number(Decimal(value.value))
            target = as_decimal(source)
        if source == target or target == UNKNOWN:
            return value
        if isinstance(value, Constant) and source == UNKNOWN:
            if value.value is None:
                return constant(None, as_decimal(Primitive(Kind.SMALLINT)) if target is NUMERIC else target)
            return self.cast(constant(value.value), target, lenient)
        if source == UNKNOWN:
            return sql("$1", target, value)
        if type(source) is type(target) and not isinstance(target, Primitive):
            built = self._cast_parts(value, target, lenient)
        elif definition := _casts(self.library).get((_key(source), _key(target))):
            built = definition.build(Call(self, "cast", target, _NO_MODIFIERS, lenient), value)
        else:
            raise Error(State.CANNOT_COERCE, f"cannot cast type {source} to {target}")
        return built if isinstance(built, Constant) else Expr(built.sql, built.type, built.traits, "cast", (value,))

    def _cast_parts(self, value: Expr, target: Type, lenient: bool) -> Expr:
        source = value.type
        if shape_of(source) == shape_of(target):
            return value
        if isinstance(source, ListType) and isinstance(target, ListType):
            # In PostgreSQL, int[] is also the type of an array of more dimensions.
            is_deeper = isinstance(source.element.type, ListType) and isinstance(target.element.type, Primitive)
            wanted = target if is_deeper else target.element.type
            if isinstance(value, Constant) and not value.value:
                return constant(value.value, list_of(wanted))
            if isinstance(value, Constant) and not is_deeper:
                items = [self.cast(constant(item, source.element.type), wanted, lenient) for item in value.value]
                return array_of(self.unify(items, "ARRAY"))
            return each(value, lambda item: self.cast(item, wanted, lenient))
        if isinstance(source, MapType) and isinstance(target, MapType):
            given, entry = (
                list_of(struct_of([("key", m.key.type), ("value", m.value.type)])) for m in (source, target)
            )
            return sql("map_from_entries($1)", target, self.cast(apply("map_entries", given, value), entry, lenient))
        assert isinstance(source, StructType) and isinstance(target, StructType)
        if len(source.fields) != len(target.fields):
            raise Error(State.CANNOT_COERCE, f"cannot cast type {source} to {target}")
        pairs = list(zip(source.fields, target.fields, strict=True))

        def rebuilt(struct: Expr) -> Expr:
            made = struct_value(
                [(b.name, self.cast(field_of(struct, a.name, a.type), b.type, lenient)) for a, b in pairs]
            )
            return sql("CASE WHEN $1 IS NOT NULL THEN $2 END", made.type, struct, made, cast=False)

        return once([value], rebuilt)


def array_of(items: Sequence[Expr]) -> Expr:
    """One or more values of one type."""
    type_ = list_of(items[0].type)
    values = [item.value for item in items if isinstance(item, Constant)]
    if len(values) == len(items):
        return constant(values, type_)
    return Expr(apply("list_value", type_, *items).sql, type_, traits_of(items), "array", tuple(items))


def struct_value(fields: Sequence[tuple[str, Expr]]) -> Expr:
    if len({name.lower() for name, _ in fields}) < len(fields):
        raise Error(State.DUPLICATE_COLUMN, "the fields of a row need different names, apart from case")
    text = ", ".join(f"{quote_name(name)} := {value.sql}" for name, value in fields)
    values = tuple(value for _, value in fields)
    return Expr(f"struct_pack({text})", struct_of((n, v.type) for n, v in fields), traits_of(values), "row", values)


def _default(text: str | None) -> Constant:
    return constant(None if text == "NULL" else text, UNKNOWN)


def _concrete(wanted: Wanted, element: Type) -> Type | None:
    return {"anyelement": element, "anyarray": list_of(element)}.get(wanted) if isinstance(wanted, str) else wanted


def _key(type_: Wanted) -> str:
    return type_ if isinstance(type_, str) else type_.kind if isinstance(type_, Primitive) else _CONTAINERS[type(type_)]


@cache
def _casts(library: Library) -> dict[tuple[str, str], Definition]:
    """Of two definitions of one cast the later counts, so a dialect can borrow them all and then replace some."""
    signatures = ((parse_signature(d.signature), d) for d in library.definitions["cast"])
    return {(_key(s.parameters[0].type), _key(s.result)): definition for s, definition in signatures}


@lru_cache(4096)
def _choose(
    library: Library,
    coercions: Coercions,
    name: str,
    given: tuple[Type, ...],
    names: tuple[str | None, ...],
    roles: tuple[Role, ...],
) -> tuple[Definition, list[int]]:
    definitions = [d for d in library.definitions.get(name, ()) if d.role in roles and name != "cast"]
    placed = [(d, places) for d in definitions if (places := parse_signature(d.signature).places(names)) is not None]
    candidates = [[parse_signature(d.signature).parameters[place].type for place in places] for d, places in placed]
    is_operator, best = not name[0].isalpha(), []
    if is_operator and len(given) == 2 and given.count(UNKNOWN) == 1:
        # Beside an operator, a quoted literal is first taken for the other operand's type.
        other = kind_of(given[given[0] == UNKNOWN])
        other = Kind.BINARY if other is Kind.FIXED else other
        kinds = ([isinstance(want, Primitive) and want.kind for want in wanted] for wanted in candidates)
        best = [index for index, own in enumerate(kinds) if own == [other, other]]
    best = best or best_matches(candidates, given, coercions)
    if len(best) == 1 or len({tuple(candidates[index]) for index in best}) == 1:
        return placed[best[0]]
    raise unresolved(name, given, is_ambiguous=bool(best))


def unresolved(name: str, given: Sequence[Type], is_ambiguous: bool = False) -> Error:
    types = [str(kind_of(type_) or type_) for type_ in given]
    state, verdict = (
        (State.AMBIGUOUS_FUNCTION, "is not unique") if is_ambiguous else (State.UNDEFINED_FUNCTION, "does not exist")
    )
    if name[0].isalpha():
        message = f"function {name}({', '.join(types[:20])}) {verdict}"
    else:
        message = f"operator {verdict}: {' '.join([*types[:-1], name, *types[-1:]])}"
    return Error(state, message, "You might need to add explicit type casts.")
