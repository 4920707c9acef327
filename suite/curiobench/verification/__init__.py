"""Reruns of stored runs, and their comparison with the stored values."""
