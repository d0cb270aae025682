"""Strings, binary strings, pattern matching, number formatting and uuid, as in the C.UTF-8 locale."""
