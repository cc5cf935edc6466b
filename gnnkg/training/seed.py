"""Seeded random state."""

import contextlib
from collections.abc import Iterator

import numpy as np
import torch


@contextlib.contextmanager
def fork_seeded_rng(device: torch.device, *key: int) -> Iterator[None]:
    """Seed torch's generators from `key`, and restore the caller's random state on exit."""
    seed = int(np.random.SeedSequence(key).generate_state(1)[0])
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        if device.type == "cuda":  # `torch.manual_seed` would reseed every other GPU too
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        if device.type in ("cpu", "cuda"):
            torch.default_generator.manual_seed(seed)
        else:
            torch.manual_seed(seed)
        yield
