"""In Spark's HAVING and ORDER BY, a name outside an aggregate is an alias of the select list before it is a column."""

from msgspec.structs import replace

from frazil.sql import syntax
from frazil.sql.dialects import is_spark_aggregate
from frazil.sql.syntax import Expression


def with_aliases_first(query: syntax.Query) -> syntax.Query:
    if not isinstance(select := query.body, syntax.Select):
        return query
    aliases = {item.alias.text.lower(): item.value for item in select.items if item.alias}
    if not aliases:
        return query
    keys = set[str]()
    syntax.rewritten(
        select.group, lambda node: keys.add(node.path[-1].text.lower()) if isinstance(node, syntax.ColumnName) else None
    )
    having = _substituted(select.having, {name: value for name, value in aliases.items() if name not in keys})
    order = [
        key if isinstance(key.value, syntax.ColumnName) else replace(key, value=_substituted(key.value, aliases))
        for key in query.order
    ]
    return replace(query, body=replace(select, having=having), order=order)


def _substituted(root: Expression | None, aliases: dict[str, Expression]) -> Expression | None:
    def change(node: object) -> Expression | None:
        if isinstance(node, syntax.Lambda) or (isinstance(node, syntax.Call) and is_spark_aggregate(node.name)):
            return node
        return (
            aliases.get(node.path[0].text.lower())
            if isinstance(node, syntax.ColumnName) and not node.path[1:]
            else None
        )

    changed: Expression | None = syntax.rewritten(root, change)
    return changed
