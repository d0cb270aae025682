"""Accounts, namespaces, tables and views over a compare-and-swap store."""
