"""The report's plot functions."""
