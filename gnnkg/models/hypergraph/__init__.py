"""Typer and its baselines, for n-ary facts."""
