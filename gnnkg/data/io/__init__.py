"""Readers that convert file formats and Python objects to tables of strings."""
