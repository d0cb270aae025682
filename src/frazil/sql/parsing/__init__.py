"""From tokens to the trees of `sql.ast` and `sql.syntax`, by the grammar of PostgreSQL or of Spark."""
