"""Bytes: local files, object stores and the block cache."""
