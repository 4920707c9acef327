"""Intrinsically motivated options, in the playroom."""
