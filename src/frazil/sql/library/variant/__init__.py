"""The variant type: paths, casts and comparisons."""
