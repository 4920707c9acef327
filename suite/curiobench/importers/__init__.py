"""Parse result files that other tools wrote."""
