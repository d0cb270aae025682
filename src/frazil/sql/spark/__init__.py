"""Spark SQL's functions, operators and casts, as Spark 4.1 has them in ANSI mode."""

from frazil.sql.library.definitions import Library

SPARK = Library()
builds, define, kernel, aggregate = SPARK.builds, SPARK.define, SPARK.kernel, SPARK.aggregate
