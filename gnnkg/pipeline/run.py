"""A finished run, opened from its directory alone."""

import copy
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from gnnkg.data.dataset import HELD_OUT_SPLITS, Dataset
from gnnkg.errors import InputError, require_known
from gnnkg.evaluation.breakdown import compute_group_metrics, get_common_groups
from gnnkg.inference.explain import explain_prediction
from gnnkg.inference.predictor import Predictor
from gnnkg.models.inference import InferenceModel, SupportsNewEntities
from gnnkg.pipeline.build import TRANSDUCTIVE_ONLY, build_context
from gnnkg.pipeline.plugin_check import require_saved_scores, uses_plugin
from gnnkg.registry import get_model_spec
from gnnkg.storage.run_directory import LOG_FILE, TRIPLES_FILE, VOCABULARY_FILE, WEIGHTS_FILE, RunDirectory
from gnnkg.training.device import choose_device

if TYPE_CHECKING:
    import pandas as pd


def load(path: str | Path, device: str | torch.device | None = None) -> Run:
    """Open a finished run. Only JSON and tensors are read, so no code in the directory can run.

    Args:
        path: The run directory.
        device: `cpu`, `cuda` or `cuda:N`. The default is a GPU if there is one.
    """
    return Run(path, device)


class Run:
    """A finished run, as `train` and `load` return it.

    Attributes:
        settings: Every setting, resolved.
        result: The content of `result.json`.
        path: Its directory.
        data: Its `Dataset`.
        model: The trained torch module, in evaluation mode.
    """

    def __init__(self, path: str | Path, device: str | torch.device | None = None) -> None:
        self.directory = RunDirectory(path)
        self.device = choose_device(device)
        self.path = self.directory.path
        self.manifest = self.directory.load_manifest()
        if not self.directory.is_finished():
            raise InputError(f"{self.path} is not finished. Repeat its train command to resume it.")
        for name in VOCABULARY_FILE, TRIPLES_FILE, WEIGHTS_FILE:
            if not self.directory.has_file(name):
                raise self.directory.make_corruption_error(f"{name} is missing")
        self.settings = self.manifest.settings
        self.result = self.directory.load_result()
        self._original_model: InferenceModel | None = None  # set by `on`

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}, model={self.settings['model']!r})"

    @cached_property
    def log(self) -> list[dict[str, Any]]:
        return self.directory.read_lines(LOG_FILE)

    @cached_property
    def data(self) -> Dataset:
        return self.directory.load_dataset(self.manifest)

    @cached_property
    def inference_model(self) -> InferenceModel:
        context = build_context(self.settings, self.data, self.device)
        weights = self.directory.load_weights(self.manifest, self.device)
        model = get_model_spec(context.model_name).inference(context, weights)
        if uses_plugin(self.settings):
            require_saved_scores(model, self.settings, self.directory)
        return model

    @property
    def model(self) -> torch.nn.Module:
        return self.inference_model.module.eval()

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.inference_model, self._original_model)

    def on(self, graph: Any = None, add: Any = None, **reader_options: Any) -> Run:
        """Apply the model, without training, to another graph or to its own with more triples. Nothing is saved.

        Args:
            graph: Anything that `read_facts` takes. Its training triples are the graph, and its entities may be new.
            add: More triples, which may contain new entities.
            reader_options: Options of `read_facts`, such as `columns`.
        """
        from gnnkg.inference.inference_graph import add_triples, read_other_graph

        if graph is None and add is None:
            return self
        original_model = self._original_model or self.inference_model
        source_model = self.inference_model if graph is None else original_model
        if not isinstance(source_model, SupportsNewEntities):
            raise InputError(f"{self.settings['model']} does not support graph or add. {TRANSDUCTIVE_ONLY}")
        data = self.data if graph is None else read_other_graph(self.data, graph, reader_options)
        if add is not None:
            data = add_triples(data, add, reader_options)
        context = build_context(self.settings, data, self.device)

        run = copy.copy(self)
        vars(run).pop("predictor", None)
        run._original_model = original_model
        run.data = data
        run.inference_model = source_model.transfer(context, replaces_graph=graph is not None)
        return run

    def evaluate(self, split: str = "test") -> dict[str, Any]:
        """Rank a held-out split again, and return its metrics."""
        require_known("split", [split], HELD_OUT_SPLITS)
        return self.inference_model.compute_metrics(split, self.inference_model.rank(split))

    def breakdown(self, by: str, split: str = "test") -> dict[str, dict[str, float]]:
        """Return metrics for each relation, side, category or degree, or for the model's own groups."""
        require_known("split", [split], HELD_OUT_SPLITS)
        ranks = self.inference_model.rank(split)
        groups = get_common_groups(self.data, ranks.triples, ranks.position)
        groups |= self.inference_model.get_breakdown_groups(ranks)
        require_known("breakdown", [by], groups)
        return compute_group_metrics(ranks.rank, groups[by])

    def predict(
        self,
        head: str | None = None,
        relation: str | None = None,
        tail: str | None = None,
        top: int = 10,
        *,
        fact: Sequence[str | None] | None = None,
        candidates: Iterable[str] | None = None,
        include_known: bool = False,
    ) -> list[dict[str, Any]]:
        """Predict whichever of head, relation and tail is omitted, best first. Given all three, score the triple.

        Args:
            fact: Instead, a relation and its entities, of any arity, with None at the missing position.
            candidates: Consider only these names.
            include_known: Also list answers that the data already contains.

        Returns:
            Each answer's `name`, `score`, whether it is `known`, and its `label` if it has one.
        """
        query = list(fact or (relation, head, tail))
        return self.predictor.predict([query], top, candidates, include_known)[0]

    def score(self, triples: Iterable[Sequence[str]]) -> list[float]:
        """Score each (head, relation, tail) of a list, or of a DataFrame with the columns in that order."""
        rows = list(triples.to_numpy() if hasattr(triples, "to_numpy") else triples)
        for row in rows:
            if isinstance(row, str) or len(row) != 3 or any(name is None for name in row):
                raise InputError(f"score takes a list of whole (head, relation, tail) triples, and {row!r} is not one.")
        queries = [(relation, head, tail) for head, relation, tail in rows]
        return [answers[0]["score"] for answers in self.predictor.predict(queries)]

    def explain(self, head: str, relation: str | None = None, tail: str | None = None, top: int = 10) -> dict[str, Any]:
        """Return the triples or paths behind a triple's score, or behind the best answer to an incomplete one."""
        return explain_prediction(self.predictor, [relation, head, tail], top)

    def suggest(self, relation: str | None = None, top: int = 100, *, progress: bool = True) -> list[dict[str, Any]]:
        """Return the most likely missing triples of a relation, or of all relations, across the whole graph.

        Returns:
            Each one's `head`, `relation`, `tail`, `score` and `precision`, and any labels. The precision is the
            expected fraction of such suggestions that are missing triples, if as many are missing as the validation
            split has; None if the run has no validation split.
        """
        from gnnkg.inference.suggest import suggest

        return suggest(self.predictor, relation, top, progress)

    def check_suggestions(
        self, relation: str | None = None, top: int | None = None, *, progress: bool = True
    ) -> dict[str, Any]:
        """Suggest as if the test triples were unknown, and measure how many are found.

        Args:
            top: The length of the list. The default is the number of test triples.

        Returns:
            The `average_precision`, and the `stated` and `observed` precision in each of the list's `tenths`.
        """
        from gnnkg.inference.suggest import check_suggestions

        return check_suggestions(self.predictor, relation, top, progress)

    def similar(self, entity: str, top: int = 10) -> list[dict[str, Any]]:
        """Return the most similar entities of the same type, each with its `name` and cosine `similarity`."""
        return self.predictor.find_similar(entity, top)

    def tables(self, what: str = "embeddings", raw: bool = False, split: str = "test") -> dict[str, pd.DataFrame]:
        """Return what `gnnkg export` writes, as DataFrames."""
        from gnnkg.inference.export import make_tables

        require_known("split", [split], HELD_OUT_SPLITS)
        return make_tables(self.predictor, what, raw, split)
