"""Apache Iceberg. Names follow the table specification."""
