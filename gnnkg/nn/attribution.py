"""Integrated gradients over edge weights."""

from collections.abc import Callable

import torch
from torch import Tensor


def integrate_gradients(compute_output: Callable[[Tensor], Tensor], ones: Tensor, num_steps: int = 24) -> Tensor:
    """Attribute the change of a scalar output to each of `[num_edges]` weights, as all rise from 0 to 1."""
    total = torch.zeros_like(ones)
    for step in range(num_steps):
        # Quadratic spacing resolves small weights, where the layers are not yet saturated.
        root = (step + 0.5) / num_steps
        weight = (ones * root**2).requires_grad_()
        total += torch.autograd.grad(compute_output(weight), weight)[0] * (2 * root / num_steps)
    return total
