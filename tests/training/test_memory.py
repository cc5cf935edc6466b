"""Allocator settings."""

import ctypes
import platform
from types import SimpleNamespace

import pytest

from gnnkg.training.memory import disable_malloc_trim

M_MMAP_THRESHOLD = -3  # from malloc.h


@pytest.mark.parametrize("libc_name", ["glibc", ""])
def test_allocator_is_unchanged_if_large_mmap_threshold_is_unsupported(monkeypatch, libc_name):
    accepted_calls = []

    def call_mallopt(parameter, value):
        """Emulate glibc 2.34, where every accepted call disables the dynamic thresholds permanently."""
        if parameter == M_MMAP_THRESHOLD and value > 2**25:
            return 0
        accepted_calls.append((parameter, value))
        return 1

    monkeypatch.setattr(platform, "libc_ver", lambda: (libc_name, "2.34"))
    monkeypatch.setattr(ctypes, "CDLL", lambda _: SimpleNamespace(mallopt=call_mallopt, malloc_trim=lambda _: 1))
    with disable_malloc_trim():
        pass
    assert accepted_calls == []
