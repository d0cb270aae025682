"""Arrays, which are lists of lists if they have several dimensions, and maps."""
