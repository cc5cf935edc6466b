"""The declaration of a model."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import nn

from gnnkg.config.ablations import ENCODER_ABLATIONS
from gnnkg.config.recipes import Rule, Traits, load_rules
from gnnkg.config.schema import Parameter, Reference, resolve
from gnnkg.data.dataset import Dataset
from gnnkg.data.reader import read_facts
from gnnkg.errors import require_known
from gnnkg.losses import LOSSES
from gnnkg.models.inference import InferenceModel
from gnnkg.models.triples import LinkPredictionTask, TripleInference
from gnnkg.plugins import is_plugin
from gnnkg.training.context import ModelContext
from gnnkg.training.task import TrainingTask
from gnnkg.training.trainer import Trainer


def build_from_sizes(context: ModelContext) -> nn.Module:
    return context.components["model"](context.data.num_entities, context.data.num_relations)


def build_from_num_relations(context: ModelContext) -> nn.Module:
    return context.components["model"](context.data.num_relations)


@dataclasses.dataclass(frozen=True)
class ModelSpec:
    """Declares a model: its class, and how it reads data, trains and predicts.

    With the defaults, `model(num_entities, num_relations, **settings)` is a torch module whose `scorer(graph)` returns
    a function from `head` and `relation`, both `[batch_size]`, to `[batch_size, num_entities]` logits.

    Args:
        name: The value of `--model`.
        model: The module's class. Its keyword arguments are settings, and its `ablations` lists those it accepts.
        task: A `TrainingTask` subclass.
        inference: An `InferenceModel` subclass.
        build: Constructs the module from the run's context.
        reader: Reads the data. Its keyword arguments are settings.
        recipes: A YAML file, or a mapping, with a list of rules for `fast` and for `paper`.
        positions: The columns of a triple that are ranked, where 0 is the relation. The default is every entity.
        metric: The validation metric that selects the best epoch.
    """

    name: str
    model: Callable[..., nn.Module]
    _: dataclasses.KW_ONLY
    task: type[TrainingTask] = LinkPredictionTask
    inference: type[InferenceModel] = TripleInference
    build: Callable[[ModelContext], nn.Module] = build_from_sizes
    reader: Callable[..., Dataset] = read_facts
    recipes: Path | Mapping[str, Sequence[Mapping[str, Any]]] = dataclasses.field(default_factory=dict)
    positions: Sequence[int] | None = None
    metric: str = "mrr"

    ablation_section = "model"
    supports_warm_start = False
    supports_concurrency = False  # whether a study may train several runs at once on one GPU and one graph

    @property
    def components(self) -> dict[str, Reference]:
        """The component of each section of the settings that configures the module."""
        return {"model": self.model}

    @property
    def ablation_key(self) -> str:
        return f"{self.ablation_section}.ablation"

    @property
    def ablations(self) -> dict[str, str]:
        """The description of each ablation that the model accepts."""
        declared = getattr(resolve(self.components[self.ablation_section]), "ablations", ())
        if isinstance(declared, Mapping):
            return dict(declared)
        return {name: ENCODER_ABLATIONS.get(name, name) for name in declared}

    def get_sections(self, loss: str | None) -> dict[str, Reference]:
        """Return the component of every section of the settings."""
        require_known("loss", [loss] if loss else [], LOSSES)
        objective = {"objective": LOSSES[loss]} if loss else {}
        return {"data": self.reader, **self.components, **objective, "task": self.task, "training": Trainer}

    def get_rules(self, recipe: str) -> list[Rule]:
        if isinstance(self.recipes, Mapping):
            return [Rule.parse(entry) for entry in self.recipes.get(recipe, ())]
        return load_rules(Path(self.recipes)).get(recipe, [])

    def get_traits(self) -> Traits:
        """Return the model's values for the conditions of a rule."""
        return {"model": [self.name]}

    def accepts_recipe_value(self, key: str, parameter: Parameter) -> bool:
        """Return whether a recipe may replace the default of the setting `key`."""
        return True

    def get_plugin_classes(self) -> list[Any]:
        """Return the user's own classes and functions, on whose source the results depend."""
        return [part for part in (*self.components.values(), self.task, self.inference, self.build) if is_plugin(part)]
