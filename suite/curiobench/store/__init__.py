"""Results directories: parquet tables that plain pandas can read. See docs/results.md."""
