"""Spark's functions, operators and casts."""

from frazil.sql.coercion import Coercions
from frazil.sql.library.definitions import POSTGRES, Library

SPARK = Library()
SPARK.borrow(POSTGRES, " ".join(POSTGRES.definitions))
COERCIONS = Coercions()
