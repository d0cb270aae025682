"""Shapes to and from text and bytes."""

from frazil.sql.library.definitions import define

define("cast(geometry) -> text\ncast(geography) -> text", "ST_AsText($1)")
