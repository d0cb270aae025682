"""Avro and ORC files, read as Arrow batches with Parquet field ids, for the slow path to rewrite."""
