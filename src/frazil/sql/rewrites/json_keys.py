"""j ->> $1, with $1 = '$ref'  ->  j ->> '/$ref'     DuckDB takes a key that starts with $ or / for a path"""

from sqlglot import exp

from frazil.sql.environment import Environment


def as_pointer(node: exp.JSONExtract | exp.JSONExtractScalar, environment: Environment) -> exp.Expr:
    if node.expression.is_string and (key := node.expression.name).startswith(("$", "/")):
        node.set("expression", exp.Literal.string("/" + key.replace("~", "~0").replace("/", "~1")))
    return node
