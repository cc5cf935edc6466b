"""A grid of runs, its statistics and its report."""
