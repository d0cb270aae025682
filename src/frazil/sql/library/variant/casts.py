"""Casts from and to variant."""

from frazil.sql.library.definitions import define

define("cast(variant) -> json", "CAST($1 AS JSON)")
