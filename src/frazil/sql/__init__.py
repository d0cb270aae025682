"""Parsing, types and PostgreSQL's meaning. No I/O."""
