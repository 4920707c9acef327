"""Generated 3D mazes on the ViZDoom engine."""
