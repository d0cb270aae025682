"""Runs physical plans. The only importer of DuckDB."""
