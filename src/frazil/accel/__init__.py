"""Accelerators: derived from tables, keyed by immutable ids, safe to delete."""
