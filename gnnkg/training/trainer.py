"""The training loop."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, Literal

import torch
from torch import Tensor

from gnnkg.config.schema import Fraction, NonNegativeFloat, PositiveFloat, PositiveInt
from gnnkg.errors import DivergenceError, InputError
from gnnkg.training.memory import disable_malloc_trim
from gnnkg.training.optimizer import OptimizerName, make_optimizer
from gnnkg.training.scheduler import get_device_time, replay_concurrently, yield_device
from gnnkg.training.seed import fork_seeded_rng
from gnnkg.training.step import Precision, Step
from gnnkg.training.task import TrainingTask

MIN_STEPS_TO_COMPILE = 50_000  # on a GPU, compiling takes about 20 s and saves about 0.4 ms a step
DROP_FRACTION = 0.5  # of the epochs, under the `drop` schedule


class Trainer:
    """Trains a task's model, then restores the weights with the best validation score.

    Each epoch's random state depends only on the seed and the epoch number, so a run that resumes from `state_dict`
    equals an uninterrupted one.

    Args:
        epochs: The number of passes over the examples.
        batch_size: The number of examples per step. An epoch's last batch is padded with examples from its first.
        optimizer: `adam`, `adagrad` or `sgd`.
        lr: The learning rate.
        dense_lr: The learning rate of dense parameters; the default is `lr`. A rate that suits rarely updated
            embeddings can make weight matrices and normalization scales collapse.
        weight_decay: Decoupled under Adam; biases and normalization parameters are exempt.
        schedule: The learning rate after `warmup`: `constant`, `linear` or `cosine` decay to 0, or `drop`, which
            divides it by 10 and resets the optimizer state after half of the epochs.
        warmup: The fraction of all steps over which the learning rate rises from 0.
        validate_every: The number of epochs between validations. The last epoch is always validated.
        patience: Stop after this many epochs without a better validation score.
        precision: The precision of the training step: `float32`, `tf32` or `bfloat16`. Ranking is always in float32.
        compile: Whether to use `torch.compile`. By default, only long GPU runs do.
    """

    def __init__(
        self,
        task: TrainingTask,
        seed: int,
        epochs: PositiveInt = 100,
        batch_size: PositiveInt = 256,
        optimizer: OptimizerName = "adam",
        lr: PositiveFloat = 0.001,
        dense_lr: PositiveFloat | None = None,
        weight_decay: NonNegativeFloat = 0.0,
        schedule: Literal["constant", "linear", "cosine", "drop"] = "constant",
        warmup: Fraction = 0.0,
        validate_every: PositiveInt = 1,
        patience: PositiveInt | None = None,
        precision: Precision = "float32",
        compile: bool | None = None,
    ) -> None:
        if batch_size < 2:
            raise InputError(f"batch_size must be at least 2 for batch normalization, got {batch_size}.")
        self.task = task
        self.seed = seed
        self.epochs = epochs
        self.schedule = schedule
        self.warmup = warmup
        self.validate_every = validate_every
        self.patience = patience
        self.batch_size = min(batch_size, task.num_examples)
        self.steps_per_epoch = math.ceil(task.num_examples / self.batch_size)
        use_cuda_graph = task.device.type == "cuda" and task.fixed_shapes
        self.optimizer = make_optimizer(
            optimizer, task.model, lr, dense_lr or lr, weight_decay, use_cuda_graph, task.get_row_sparse_weights()
        )
        if compile is None:
            compile = use_cuda_graph and epochs * self.steps_per_epoch >= MIN_STEPS_TO_COMPILE
        self.step = Step(
            task.compute_loss,
            task.model,
            self.optimizer,
            precision,
            compile and task.fixed_shapes,
            use_cuda_graph,
            task.context.compile_key,
        )
        self.log: list[dict[str, Any]] = []
        self.best_weights: dict[str, Tensor] = {}

    @property
    def best_epoch(self) -> int:
        """The last epoch with the best validation score. Ties are common on a small validation split."""
        return self._get_best_epochs()[-1]

    def _get_best_epochs(self) -> list[int]:
        scores = {record["epoch"]: record["valid"] for record in self.log if record["valid"] is not None}
        best_score = max(scores.values(), default=None)
        return [epoch for epoch, score in scores.items() if score == best_score] or [len(self.log)]

    def run(self, after_step: Callable[[], None] = lambda: None) -> Iterator[dict[str, Any]]:
        """Train the remaining epochs, yielding each one's record once it is safe to save `state_dict`."""
        with disable_malloc_trim():
            while not (self.log and self.log[-1]["last"]):
                yield self._run_epoch(len(self.log) + 1, after_step)
        if self.best_weights:
            self.task.model.load_state_dict(self.best_weights)

    def _run_epoch(self, epoch: int, after_step: Callable[[], None]) -> dict[str, Any]:
        start_time = get_device_time()
        with fork_seeded_rng(self.task.device, self.seed, epoch):
            has_next_epoch = self.task.start_epoch(epoch) and epoch < self.epochs
            loss = self._train_epoch(epoch, after_step)
        valid_score = self.task.validate() if epoch % self.validate_every == 0 or not has_next_epoch else None
        record = {"epoch": epoch, "loss": loss, "valid": valid_score, "seconds": get_device_time() - start_time}
        self.log.append(record)
        if valid_score is not None:
            if self.best_epoch == epoch:
                self.best_weights = {name: weight.clone() for name, weight in self.task.model.state_dict().items()}
            epochs_without_improvement = epoch - self._get_best_epochs()[0]
            has_next_epoch = has_next_epoch and epochs_without_improvement < (self.patience or math.inf)
        record["last"] = not has_next_epoch
        return record

    def make_batches(self) -> Tensor:
        return self.task.make_batches(self.batch_size)

    def _train_epoch(self, epoch: int, after_step: Callable[[], None]) -> float:
        self.task.model.train()
        if self.schedule == "drop" and epoch - 1 == math.ceil(self.epochs * DROP_FRACTION):
            for state in self.optimizer.state.values():
                torch._foreach_zero_(list(state.values()))
        total_loss = torch.zeros((), device=self.task.device)
        with contextlib.ExitStack() as stack:
            wait_for_queue = None
            for step_index, batch in enumerate(self.make_batches(), (epoch - 1) * self.steps_per_epoch):
                if self.step.is_fully_captured and wait_for_queue is None:
                    wait_for_queue = stack.enter_context(replay_concurrently())
                self.step.scale_learning_rates(self._compute_lr_factor(step_index))
                total_loss += self.step(batch)
                after_step()
                if wait_for_queue:
                    wait_for_queue()
        yield_device()
        if not total_loss.isfinite():
            raise DivergenceError(
                f"The loss became {float(total_loss)} in epoch {epoch}. Train a new run with a lower lr."
            )
        return float(total_loss) / self.steps_per_epoch

    def _compute_lr_factor(self, step_index: int) -> float:
        progress = (step_index + 0.5) / (self.epochs * self.steps_per_epoch)
        if progress < self.warmup:
            return progress / self.warmup
        if self.schedule == "drop":
            return 1 if step_index // self.steps_per_epoch < math.ceil(self.epochs * DROP_FRACTION) else 0.1
        decay_progress = (progress - self.warmup) / (1 - self.warmup)
        if self.schedule == "linear":
            return 1 - decay_progress
        if self.schedule == "cosine":
            return (1 + math.cos(math.pi * decay_progress)) / 2
        return 1

    def state_dict(self) -> dict[str, Tensor]:
        """Return the current weights, the best weights and the optimizer state, keyed `section/name`."""
        sections = {"model": self.task.model.state_dict(), "best": self.best_weights}
        for name, weight in self.task.model.named_parameters():
            sections[f"optimizer.{name}"] = self.optimizer.state.get(weight, {})
        return {
            f"{section}/{name}": tensor for section, tensors in sections.items() for name, tensor in tensors.items()
        }

    def load_state_dict(self, state: dict[str, Tensor], log: list[dict[str, Any]]) -> None:
        sections: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in state.items():
            section, name = key.split("/", 1)
            sections[section][name] = tensor.clone()
        self.task.model.load_state_dict(sections["model"])
        self.best_weights = sections["best"]
        self.log = log
        names = [name for group in self.optimizer.param_groups for name in group["param_names"]]
        optimizer_state = {
            index: sections[f"optimizer.{name}"] for index, name in enumerate(names) if f"optimizer.{name}" in sections
        }
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": optimizer_state})
