"""One module for each command. Each returns its result, and `cli` prints it."""
