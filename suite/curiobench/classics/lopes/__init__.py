"""Exploration by learning progress, on the grid of Lopes et al. 2012."""
