"""The dialects that a statement can be written in."""

from frazil.sql import library
from frazil.sql.coercion import Coercions
from frazil.sql.environment import Environment
from frazil.sql.library.definitions import POSTGRES
from frazil.sql.library.resolver import Resolver

_COERCIONS = Coercions()


def resolver_for(dialect: str, environment: Environment) -> Resolver:
    library.load("frazil.sql.library")
    if dialect != "spark":
        return Resolver(dialect, POSTGRES, _COERCIONS, environment)
    from frazil.sql import spark  # only now: it borrows from the library above

    library.load("frazil.sql.spark")
    return Resolver(dialect, spark.SPARK, spark.COERCIONS, environment)


def function_names() -> list[str]:
    library.load("frazil.sql.library")
    return sorted(name for name in POSTGRES.definitions if name[0].isalpha())
