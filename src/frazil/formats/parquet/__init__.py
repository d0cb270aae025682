"""Parquet files, whichever table format lists them."""
