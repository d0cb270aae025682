"""From a parsed query to a physical plan: bind and pin, prune, choose sources."""
