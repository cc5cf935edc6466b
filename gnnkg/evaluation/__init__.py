"""Filtered ranking, metrics and baselines."""
