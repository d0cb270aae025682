"""PostgreSQL's regular expressions.

`parser` makes a `tree` of a pattern. PostgreSQL takes the longest match (or the shortest) where other engines take the
first, so `matcher` is our own; where `agreement` proves that it makes no difference, `spelling` writes the pattern for
DuckDB's RE2 or for the `regex` package instead.
"""
