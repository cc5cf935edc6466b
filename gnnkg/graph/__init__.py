"""Graphs on a device, with their answer indices and samplers."""
