"""Functions that take a lambda."""

from frazil.errors import Error, State
from frazil.sql.bound import Expr, each, listed, once, parameter_for, sql, traits_of
from frazil.sql.library.constructors import struct_value
from frazil.sql.library.definitions import Call, Lambda
from frazil.sql.spark import builds
from frazil.sql.spark.arrays import element_of, places
from frazil.sql.spark.building import named
from frazil.sql.spark.maps import fields_of
from frazil.sql.types import BOOLEAN, INT, Type, list_of


def _applied(function: Lambda, *values: Expr, result: Type | None = None) -> Expr:
    if function.arity != len(values):
        raise Error(State.SYNTAX_ERROR, f"the lambda takes {function.arity} arguments, but is given {len(values)}")
    bound = function.bind([value.type for value in values], result)
    return Expr(f"invoke({bound.sql}, {listed(values)})", bound.type, traits_of((bound, *values)))


def _over(operation: str, array: Expr, function: Lambda, result: Type | None = None) -> Expr:
    """A second parameter is the index, from 0."""
    item, place = parameter_for("item", array, element_of(array)), parameter_for("place", array, INT)
    body = _applied(function, *(item, sql("$1 - 1", INT, place))[: function.arity], result=result)
    type_ = array.type if operation == "list_filter" else list_of(body.type)
    return Expr(
        f"{operation}({array.sql}, lambda {item.sql}, {place.sql}: {body.sql})", type_, traits_of((array, body))
    )


@builds("transform(array, lambda) -> text[]")
def transform(call: Call, array: Expr, function: Lambda) -> Expr:
    return _over("list_transform", array, function)


@builds("filter(array, lambda) -> same")
def filtered(call: Call, array: Expr, function: Lambda) -> Expr:
    return _over("list_filter", array, function, BOOLEAN)


@builds(named("exists forall", "(array, lambda) -> bool"))
def quantified(call: Call, array: Expr, function: Lambda) -> Expr:
    decisive = call.name == "exists"
    template = (
        f"CASE WHEN list_contains($1, {decisive}) THEN {decisive} WHEN list_count($1) = len($1) THEN {not decisive} END"
    )
    return call.sql(template, _over("list_transform", array, function, BOOLEAN))


@builds(named("aggregate reduce", "(array, any, lambda) -> same", "(array, any, lambda, lambda) -> same"))
def reduced(call: Call, array: Expr, start: Expr, merge: Lambda, finish: Lambda | None = None) -> Expr:
    """DuckDB brings the state and the elements to one type, so both travel in a struct."""

    def packed(state: Expr, item: Expr) -> Expr:
        return struct_value([("state", state), ("item", item)])

    def folded(items: Expr, first: Expr) -> Expr:
        initial = packed(first, sql("NULL", element_of(items)))
        left, right = (parameter_for(stem, array, initial.type) for stem in ("left", "right"))
        item = fields_of(right)[1]
        merged = _applied(merge, fields_of(left)[0], item)
        if call.resolver.coercions.common([merged.type, first.type]) != first.type:
            raise Error(
                State.DATATYPE_MISMATCH, f"the lambda gives {merged.type}, but the start is of type {first.type}"
            )
        step = packed(call.cast(merged, first.type), item)
        elements = each(items, lambda own: packed(first, own))
        text = f"list_reduce({elements.sql}, lambda {left.sql}, {right.sql}: {step.sql}, {initial.sql})"
        state = fields_of(Expr(text, initial.type, traits_of((items, first, step))))[0]
        result = _applied(finish, state) if finish else state
        return sql("CASE WHEN $1 IS NOT NULL THEN $2 END", result.type, items, result)

    return once([array, start], folded)


@builds("zip_with(array, array, lambda) -> text[]")
def zip_with(call: Call, left: Expr, right: Expr, function: Lambda) -> Expr:
    def zipped(*arrays: Expr) -> Expr:
        return each(
            places(*arrays), lambda at: _applied(function, *(sql("$1[$2]", element_of(a), a, at) for a in arrays))
        )

    return once([left, right], zipped)


@builds(named("map_filter transform_keys transform_values", "(map, lambda) -> same"))
def of_entries(call: Call, value: Expr, function: Lambda) -> Expr:
    def changed(entry: Expr) -> Expr:
        key, item = fields_of(entry)
        made = _applied(function, key, item)
        return struct_value(
            [("key", made), ("value", item)] if call.name == "transform_keys" else [("key", key), ("value", made)]
        )

    entries = call.function("map_entries", value)
    if call.name != "map_filter":
        return call.function("map_from_entries", each(entries, changed))
    keeps = each(
        entries, lambda entry: sql("$1 IS TRUE", BOOLEAN, _applied(function, *fields_of(entry), result=BOOLEAN))
    )
    return call.sql("map_from_entries(list_where($1, $2))", entries, keeps)


@builds("map_zip_with(map, map, lambda) -> map")
def map_zip_with(call: Call, left: Expr, right: Expr, function: Lambda) -> Expr:
    def zipped(*maps: Expr) -> Expr:
        def entry(key: Expr) -> Expr:
            values = (call.function("element_at", own, key) for own in maps)
            return struct_value([("key", key), ("value", _applied(function, key, *values))])

        keys = call.function("array_union", *(call.function("map_keys", own) for own in maps))
        return call.function("map_from_entries", each(keys, entry))

    return once([left, right], zipped)


@builds("array_sort(array, lambda) -> same")
def sorted_by(call: Call, array: Expr, function: Lambda) -> Expr:
    """An element's rank is the number of those that come before it."""

    def ranked(items: Expr) -> Expr:
        def rank(item: Expr) -> Expr:
            before = each(
                sql("$1[:]", items.type, items),
                lambda other: sql("$1 < 0", BOOLEAN, _applied(function, other, item, result=INT)),
            )
            return sql("coalesce(list_sum($1), 0)", INT, before)

        return call.sql("list_select($1, list_grade_up($2))", items, each(items, rank))

    return once([array], ranked)
