"""A check of the GPU kernels against their reference implementations."""

import functools
import warnings

import torch
from torch import Tensor

from gnnkg.ops.incidence import Incidence
from gnnkg.ops.reductions import ABS
from gnnkg.ops.reference import (
    aggregate_reference,
    compute_largest_reference,
    compute_pairwise_reference,
    update_adam_nonzero_rows_reference,
)


@functools.cache
def verify_gpu_kernels(device: str) -> bool:
    """Run each kernel on a small input. Warn and return False if one fails or differs from its reference."""
    try:
        with torch.inference_mode(False), torch.enable_grad(), torch.autocast(torch.device(device).type, enabled=False):
            table = torch.arange(5 * 8.0, device=device).sin().view(5, 8)
            index = torch.arange(15, device=device).view(3, 5).square() % 5
            _check_aggregation(table, index)
            _check_row_adam(table)
            _check_pairwise(table[:, None], None)
            _check_pairwise(table[:, None], index)
    except Exception as error:  # Triton may be missing, lack a C compiler, or not support the GPU
        cause = "they gave wrong results" if isinstance(error, AssertionError) else f"{type(error).__name__}: {error}"
        warnings.warn(
            f"The GPU kernels cannot be used ({cause.splitlines()[0]}). Using slower torch code.", stacklevel=1
        )
        return False
    return True


def _check_aggregation(a: Tensor, index: Tensor) -> None:
    from gnnkg.ops.gpu import aggregate, largest

    b = a.cos()
    incidence = Incidence(list(index), [len(a)] * 3)
    sums = aggregate.sum_messages(a, b, incidence.sorted_edges[0])
    torch.testing.assert_close(sums, aggregate_reference(incidence, a, b))

    maxima, argmax = largest.compute_max(a, b, incidence.sorted_edges[0], incidence.permutations[0])
    grad = torch.ones_like(maxima)
    grad_a = largest.compute_max_gradient(grad, argmax, b, incidence.sorted_edges[1], incidence.permutations[1])
    a = a.clone().requires_grad_()
    expected = compute_largest_reference(incidence, a, b)
    torch.testing.assert_close((maxima, grad_a), (expected, *torch.autograd.grad(expected, a, grad)))


def _check_row_adam(table: Tensor) -> None:
    from gnnkg.ops.gpu import row_adam

    grad = table.cos() * (table[:, :1] > 0)
    step = table.new_tensor([0.1, 1e-3, 0.9, 0.99, 0.98])
    actual, expected = ((table.clone(), table.cos(), table.square()) for _ in range(2))
    row_adam.update_nonzero_rows(*actual, grad, step)
    update_adam_nonzero_rows_reference(*expected, grad, step)
    torch.testing.assert_close(actual, expected)


def _check_pairwise(table: Tensor, index: Tensor | None) -> None:
    from gnnkg.ops.gpu import pairwise

    shift = table[:3].cos()
    scores = pairwise.forward(ABS, shift, None, table, index)
    grad_shift, _, grad_table = pairwise.backward(ABS, shift, None, table, index, scores)
    shift, table = (operand.clone().requires_grad_() for operand in (shift, table))
    expected = compute_pairwise_reference("abs", shift, None, table, index)
    expected_gradients = torch.autograd.grad(expected, (shift, table), scores)
    torch.testing.assert_close((scores, grad_shift, grad_table), (expected, *expected_gradients), rtol=1e-4, atol=1e-4)
