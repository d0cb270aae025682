"""Reads Delta Lake tables. Section names in comments are those of the Delta Transaction Log Protocol."""
