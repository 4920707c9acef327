"""MiniGrid: levels from the `minigrid` package, stepped by a compiled kernel."""
