"""Numbers: their casts, operators and functions."""
