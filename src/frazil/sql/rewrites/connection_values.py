"""now()  ->  CAST('2026-01-01 12:00:00+00:00' AS TIMESTAMPTZ)

These belong to the user's connection, not to DuckDB's. As constants they also prune, and are equal on every worker.
"""

from importlib.metadata import version
from zoneinfo import ZoneInfo

from sqlglot import exp

from frazil.sql.environment import Environment
from frazil.sql.parameters import Typed, literal
from frazil.sql.settings import SERVER_VERSION
from frazil.sql.types import STRING

_CLOCKS = (exp.CurrentTimestamp, exp.CurrentDate, exp.Localtimestamp)
_NAMES = (exp.CurrentUser, exp.SessionUser, exp.CurrentCatalog, exp.CurrentDatabase, exp.CurrentSchema)
NODES = (*_CLOCKS, *_NAMES, exp.CurrentVersion)


def pin(node: exp.Expr, environment: Environment) -> exp.Expr:
    if isinstance(node, exp.CurrentTimestamp):
        return literal(environment.now)
    if isinstance(node, _CLOCKS):
        local = environment.now.astimezone(ZoneInfo(environment.timezone)).replace(tzinfo=None)
        return literal(local.date() if isinstance(node, exp.CurrentDate) else local)
    text: str | None = environment.user
    if isinstance(node, exp.CurrentVersion):
        text = f"PostgreSQL {SERVER_VERSION} (Frazil {version('frazil')})"
    elif isinstance(node, exp.CurrentSchema):
        text = next(iter(environment.search_path), None)
    elif isinstance(node, exp.CurrentCatalog | exp.CurrentDatabase):
        text = environment.catalog
    return literal(Typed(text, STRING))
