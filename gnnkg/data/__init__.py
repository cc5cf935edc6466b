"""Datasets: reading, indexing and splitting."""
