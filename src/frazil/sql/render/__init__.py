"""Columns as PostgreSQL would print them, a whole Arrow array at a time. The `frazil` command prints these too."""
