"""json and jsonb. Both are text to DuckDB: a json as it was written, a jsonb as PostgreSQL prints it."""
