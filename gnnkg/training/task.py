"""What the trainer needs from a model."""

from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor

from gnnkg.evaluation.evaluator import Ranks
from gnnkg.evaluation.metrics import compute_metrics
from gnnkg.evaluation.scoring import ScoreFunction
from gnnkg.graph.sampling import make_shuffled_batches
from gnnkg.ops.precision import use_matmul_precision
from gnnkg.training.context import ModelContext


class TrainingTask:
    """A model's batches, loss and validation metric.

    A subclass defines `num_examples`, `compute_loss` and `make_validation_scores`. Its constructor's keyword arguments
    are the settings of the section `task`.

    Args:
        context: The run's `data`, `device`, `seed`, training `graph` and `evaluator`.
    """

    default_loss: ClassVar[str | None] = None  # if set, the run has a `loss` setting and an `objective` component
    fixed_shapes = True  # whether every step has the same tensor shapes, as compilation and CUDA graphs require

    def __init__(self, context: ModelContext) -> None:
        self.context = context
        self.data = context.data
        self.device = context.device
        self.validation_ranks: Ranks | None = None  # of the last validation

    @cached_property
    def model(self) -> Any:
        """The torch module that is trained."""
        return self.context.build_module()

    @property
    def num_examples(self) -> int:
        """The number of examples in an epoch."""
        raise NotImplementedError

    def make_batches(self, batch_size: int) -> Tensor:
        """Return an epoch's example indices, as `[num_steps, batch_size]`."""
        return make_shuffled_batches(self.num_examples, batch_size, self.device)

    def compute_loss(self, batch: Tensor) -> Tensor:
        """Return the scalar loss for `[batch_size]` example indices."""
        raise NotImplementedError

    def start_epoch(self, epoch: int) -> bool:
        """Prepare an epoch, counted from 1. Return False to make it the last."""
        return True

    def make_validation_scores(self) -> ScoreFunction:
        """Return the score function of the current weights, in evaluation mode."""
        raise NotImplementedError

    def rank_validation(self) -> Ranks:
        return self.context.evaluator.rank(self.make_validation_scores(), "valid")

    @torch.no_grad()
    def validate(self) -> float | None:
        """Return the validation metric, or None if there is no validation split."""
        if not len(self.data.valid):
            return None
        with use_matmul_precision("ieee"):
            self.validation_ranks = self.rank_validation()
        return compute_metrics(self.validation_ranks.rank)[self.context.metric]

    def get_row_sparse_weights(self) -> list[Tensor]:
        """Return the matrices of which a step should update only the rows with a nonzero gradient."""
        return []

    def estimate_activation_size(self, batch_size: int) -> int | None:
        """Return a lower bound on the floats that a step allocates, or None to skip the memory check."""
        return 0

    def get_extra_tensors(self) -> dict[str, Tensor]:
        """Return tensors to save beside the weights. The inference model gets them as `weights.extra`."""
        return {}
