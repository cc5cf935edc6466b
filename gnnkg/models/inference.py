"""A trained model on a graph, and its optional capabilities."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor, nn

from gnnkg.data.dataset import RELATION, TAIL, Dataset
from gnnkg.errors import InputError
from gnnkg.evaluation.evaluator import Ranks
from gnnkg.evaluation.metrics import compute_metrics
from gnnkg.evaluation.scoring import ScoreFunction
from gnnkg.graph.graph import Graph
from gnnkg.ops.precision import use_matmul_precision
from gnnkg.training.context import ModelContext

TableFactory = Callable[[], dict[str, Any]]  # returns the columns of a table, by name


class TrainedWeights(NamedTuple):
    """The module's `state_dict`, and the tensors of `TrainingTask.get_extra_tensors`."""

    module_state: dict[str, Tensor]
    extra: dict[str, Tensor]


class InferenceModel:
    """A trained model on a dataset. A subclass defines `make_ranking_scores`.

    Nothing expensive is built before its first use, so that a loaded run answers quickly. The protocols in
    `gnnkg.models.inference` add explanations, embeddings, suggestions and new entities.

    Args:
        context: The run's `data`, `device`, training `graph` and `evaluator`.
        weights: The trained `module_state`, and the task's `extra` tensors.
    """

    reports_precision: ClassVar[bool] = False  # whether each prediction carries a calibrated precision
    explains_known_answers: ClassVar[bool] = False  # whether the default answer to explain may be a known one

    def __init__(self, context: ModelContext, weights: TrainedWeights) -> None:
        self.context = context
        self.data = context.data
        self.device = context.device
        self.weights = weights

    @cached_property
    def module(self) -> Any:
        """The trained torch module, in evaluation mode."""
        return load_module_state(self.context.build_module(), self.weights.module_state)

    def make_ranking_scores(self, split: str) -> ScoreFunction:
        """Return the score function that ranks a held-out split."""
        raise NotImplementedError

    def make_prediction_scores(self) -> ScoreFunction:
        """Return the score function whose values users see. It orders a query's candidates as ranking does."""
        return self.make_ranking_scores("test")

    def compute_probe_scores(self, triples: Tensor) -> Tensor:
        """Score `triples` by running all of the model's code, without precomputed tensors."""
        return self.make_prediction_scores()(triples, self.scored_position)

    @property
    def scored_position(self) -> int:
        """The position at which the score of a complete triple is read."""
        return self.context.positions[-1] if self.context.positions else TAIL

    def get_candidate_range(self, position: int) -> range:
        """Return the ids that can be at `position`, in the order of a score function's columns."""
        return range(self.data.num_relations if position == RELATION else self.data.num_entities)

    @torch.no_grad()
    def rank(self, split: str) -> Ranks:
        self.context.evaluator.get_triples(split)
        with use_matmul_precision("ieee"):
            return self.context.evaluator.rank(self.make_ranking_scores(split), split)

    def compute_metrics(self, split: str, ranks: Ranks) -> dict[str, Any]:
        return compute_metrics(ranks.rank)

    def evaluate_frequency_baseline(self, split: str) -> dict[str, Any] | None:
        """Return the metrics of ranking by popularity, or None if the task has no such baseline."""
        return self.context.evaluator.evaluate_frequency_baseline(split)

    def compute_diagnostics(self) -> dict[str, Any]:
        """Return statistics of the trained model, for `result.json`."""
        return {}

    def get_breakdown_groups(self, ranks: Ranks) -> dict[str, np.ndarray]:
        """Return the model's own ways to group queries, each as `[num_queries]` labels."""
        return {}

    def get_export_tables(self) -> dict[str, TableFactory]:
        """Return the tables that only this model can export."""
        return {}

    def compute_similarity(self, entity: int) -> Tensor:
        """Return the `[num_entities]` similarities to `entity`, where 0 means unrelated."""
        if not isinstance(self, SupportsEmbeddings):
            raise InputError(f"{self.context.model_name} defines no similarity between entities.")
        return compute_cosines(self.get_embeddings(raw=False)["entities"], entity)


@runtime_checkable
class SupportsEmbeddings(Protocol):
    def get_embeddings(self, raw: bool) -> dict[str, Tensor]:
        """Return a row per name for `entities` and, if the model has them, `relations`; if `raw`, before encoding."""


@runtime_checkable
class SupportsExplain(Protocol):
    def explain(self, triple: list[int], top: int) -> dict[str, Any]:
        """Return the `top` contributions to a triple's score, as `edges` and any further lists."""


class PathExplainer(NamedTuple):
    """`explain(triple, top)` on one graph, and the number of triples from which its rules were mined."""

    explain: Callable[[list[int], int], dict[str, Any]]
    triple_count: int


@runtime_checkable
class SupportsPathExplanations(Protocol):
    def make_path_explainer(self, graph: Graph) -> PathExplainer | None:
        """Return an explainer on a graph that includes the observed one, or None under an ablation without paths."""


@runtime_checkable
class SupportsNewEntities(Protocol):
    def transfer(self, context: ModelContext, replaces_graph: bool) -> InferenceModel:
        """Return the same trained model on the data of `context`, which replaces or extends its own graph."""


@runtime_checkable
class SupportsTripleScoring(Protocol):
    """A model that scores any head, relation and tail, as suggestions require."""

    data: Dataset
    device: torch.device

    @property
    def relative_score_cost(self) -> float:
        """The cost of one score, relative to a dot product of two embeddings."""

    def make_prediction_scores_on(self, triples: np.ndarray) -> ScoreFunction:
        """Return the prediction scores on a graph of `triples`, which include the observed ones."""


def load_module_state(module: nn.Module, state: dict[str, Tensor], prefix: str = "") -> Any:
    """Load the entries of `state` under `prefix` into `module`, and return it in evaluation mode."""
    try:
        module.load_state_dict({key.removeprefix(prefix): t for key, t in state.items() if key.startswith(prefix)})
    except RuntimeError as error:
        raise WeightMismatchError(
            "This run is corrupted: its weights do not match the model of its settings."
        ) from error
    return module.eval()


class WeightMismatchError(InputError):
    """Saved weights whose keys or shapes differ from those of the module."""


@torch.no_grad()
def compute_cosines(embeddings: Tensor, entity: int) -> Tensor:
    """Return the cosine of each row of `[num_entities, ...]` embeddings with row `entity`."""
    normalized = nn.functional.normalize(embeddings.flatten(1))
    return normalized @ normalized[entity]
