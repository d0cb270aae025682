r"""s LIKE 'a\_c'  ->  s LIKE 'a\_c' ESCAPE '\'     PostgreSQL has a default escape character, and DuckDB has none"""

from sqlglot import exp

from frazil.sql.environment import Environment


def default_escape(node: exp.Like | exp.ILike, environment: Environment) -> exp.Expr:
    pattern = node.expression
    # DuckDB has fast paths for patterns, but only without ESCAPE.
    if (pattern.is_string and "\\" not in pattern.name) or isinstance(node.parent, exp.Escape):
        return node
    return exp.Escape(this=node, expression=exp.Literal.string("\\"))
