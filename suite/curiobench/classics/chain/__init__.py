"""Model learning by information gain, on a chain of states."""
