"""Table formats. Each yields the one Snapshot model in `snapshot`."""
