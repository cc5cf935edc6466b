"""Optimizers with separate learning rates for embeddings and dense parameters."""

from collections.abc import Collection
from typing import Any, Literal

import torch
from torch import Tensor, nn

from gnnkg.nn.embedding import get_table_weights
from gnnkg.ops.row_adam import AdamStep, update_adam_nonzero_rows, update_adam_rows

OptimizerName = Literal["adam", "adagrad", "sgd"]


def make_optimizer(
    name: OptimizerName,
    model: nn.Module,
    lr: float,
    dense_lr: float,
    weight_decay: float,
    capturable: bool,
    row_sparse_weights: Collection[Tensor] = (),
) -> torch.optim.Optimizer:
    """Build the optimizer. Each parameter group stores its `peak_lr`, which the schedule scales.

    Args:
        capturable: Whether to allow capture in a CUDA graph. Only Adam supports it.
        row_sparse_weights: Matrices with dense gradients, of which Adam updates only the rows with a nonzero one.
    """
    embedding_weights = get_table_weights(model)
    groups: dict[tuple[float, float], list[Any]] = {}
    for parameter_name, weight in model.named_parameters():
        group_lr = lr if weight in embedding_weights else dense_lr
        group_decay = weight_decay if weight.dim() > 1 else 0.0
        groups.setdefault((group_lr, group_decay), []).append((parameter_name, weight))
    capturable = capturable and name == "adam"
    param_groups = [
        {
            "params": named_weights,
            "peak_lr": group_lr,
            "lr": torch.tensor(group_lr, device=named_weights[0][1].device) if capturable else group_lr,
            "weight_decay": group_decay,
        }
        for (group_lr, group_decay), named_weights in groups.items()
    ]
    if name == "adam":
        adam = RowAdam(param_groups, row_sparse_weights, fused=True, capturable=capturable)
        adam._warned_capturable_if_run_uncaptured = True  # warm-up steps are intentionally not captured
        return adam
    is_cpu = next(model.parameters()).is_cpu
    optimizer: torch.optim.Optimizer
    if name == "adagrad":
        optimizer = torch.optim.Adagrad(param_groups, fused=is_cpu, foreach=not is_cpu)
    else:
        optimizer = torch.optim.SGD(param_groups, fused=True)
    optimizer.register_step_pre_hook(_make_gradients_dense)
    return optimizer


class RowAdam(torch.optim.AdamW):
    """AdamW that, for a sparse gradient, updates only the affected rows and their moment estimates."""

    def __init__(self, params: Any, row_sparse_weights: Collection[Tensor] = (), **kwargs: Any) -> None:
        super().__init__(params, **kwargs)
        self.row_sparse_weights = set(row_sparse_weights)

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None and (weight.grad.is_sparse or weight in self.row_sparse_weights):
                    self._step_rows(weight, weight.grad, group)
                    weight.grad = None
        super().step()

    @torch.no_grad()
    def _step_rows(self, weight: Tensor, grad: Tensor, group: dict[str, Any]) -> None:
        state = self.state[weight]
        if not state:
            state |= {
                "step": weight.new_zeros(()),
                "exp_avg": torch.zeros_like(weight),
                "exp_avg_sq": torch.zeros_like(weight),
            }
        step_count = state["step"].add_(1)
        if not grad.is_sparse:
            fields = _compute_step(step_count, group["lr"], group)
            coefficients = torch.stack([torch.zeros_like(step_count) + field for field in fields])
            update_adam_nonzero_rows(weight, state["exp_avg"], state["exp_avg_sq"], grad, coefficients)
            return
        step = _compute_step(float(step_count), float(group["lr"]), group)
        if len(grad._indices()[0].unique()) < grad._nnz():  # coalescing copies every row, even without duplicates
            grad = grad.coalesce()
        update_adam_rows(weight, state["exp_avg"], state["exp_avg_sq"], grad._indices()[0], grad._values(), step)


def _compute_step(step_count: Any, lr: Any, group: dict[str, Any]) -> AdamStep:
    """Compute Adam's coefficients from floats, or from scalar tensors without reading them."""
    beta1, beta2 = group["betas"]
    bias_correction2_sqrt = (1 - beta2**step_count) ** 0.5
    return AdamStep(
        lr=lr * bias_correction2_sqrt / (1 - beta1**step_count),
        eps=group["eps"] * bias_correction2_sqrt,
        beta1=beta1,
        beta2=beta2,
        decay_factor=1 - lr * group["weight_decay"],
    )


def _make_gradients_dense(optimizer: torch.optim.Optimizer, *_: Any) -> None:
    for group in optimizer.param_groups:
        for weight in group["params"]:
            if weight.grad is not None and weight.grad.is_sparse:
                weight.grad = weight.grad.to_dense()
