"""Triton kernels. They use 64-bit offsets and no atomics, so sums are deterministic."""
