"""PostgreSQL's functions, operators, casts and aggregates. Nothing else that a query names reaches DuckDB."""

import importlib
import pkgutil
from functools import cache


@cache
def load(package: str) -> None:
    """Each module adds its definitions as it is imported."""
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        importlib.import_module(module.name)
