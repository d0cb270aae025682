"""The hot tier: decoded copies of data files."""
