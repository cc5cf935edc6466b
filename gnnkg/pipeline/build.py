"""Build a run's context, task and trainer from its settings."""

from typing import Any

import torch

from gnnkg.config.ablations import REWIRED_END
from gnnkg.config.schema import ComponentFactory
from gnnkg.config.settings import Settings, compute_hash, get_section
from gnnkg.data.dataset import Dataset
from gnnkg.errors import InputError
from gnnkg.models.inference import SupportsNewEntities
from gnnkg.registry import get_model_spec
from gnnkg.storage.migrations import ADDED_SETTINGS
from gnnkg.training.context import ModelContext
from gnnkg.training.memory import require_memory
from gnnkg.training.trainer import Trainer

SharedCache = dict[str, Any]

BYTES_PER_FLOAT = 4
COPIES_PER_PARAMETER = 5  # the value, its gradient, two Adam moments and the best value so far
TRANSDUCTIVE_ONLY = "This model is transductive; for unseen entities, use --model paths or nbfnet."


def build_context(settings: Settings, data: Dataset, device: torch.device) -> ModelContext:
    spec = get_model_spec(settings["model"])
    if data.inference_triples is not None and not issubclass(spec.inference, SupportsNewEntities):
        raise InputError(f"The held-out triples belong to an inference graph. {TRANSDUCTIVE_ONLY}")
    components = {
        name: ComponentFactory(reference, get_section(settings, name), get_section(ADDED_SETTINGS, name))
        for name, reference in spec.get_sections(settings["loss"]).items()
    }
    return ModelContext(spec.name, data, device, settings["seed"], components, spec.build, spec.positions, spec.metric)


def build_trainer(data: Dataset, settings: Settings, device: torch.device, cache: SharedCache | None = None) -> Trainer:
    """Build the trainer and its task, after checking that a step fits in memory.

    Args:
        cache: Holds what runs on the same data and device share: evaluators, and the graph with its sort orders.
    """
    context = build_context(settings, data, device)
    if cache is not None:
        _use_cached_resources(context, settings, cache)
    task = context.components["task"](context)
    activation_size = task.estimate_activation_size(min(settings["training.batch_size"], task.num_examples))
    if activation_size is not None:
        with torch.device("meta"), torch.random.fork_rng([]):
            parameter_count = count_parameters(context.build(context))
        require_memory(BYTES_PER_FLOAT * (COPIES_PER_PARAMETER * parameter_count + activation_size), device)
    return context.components["training"](task, settings["seed"])


def _use_cached_resources(context: ModelContext, settings: Settings, cache: SharedCache) -> None:
    context.evaluator = cache.setdefault(f"evaluator {context.positions}", context.evaluator)
    spec = get_model_spec(context.model_name)
    is_rewired = bool(REWIRED_END.keys() & set(settings.get(spec.ablation_key, ())))
    # A rewired graph and a plugin's sort orders belong to one run, and would accumulate in a shared graph's cache.
    if spec.supports_concurrency and not is_rewired and not spec.get_plugin_classes():
        context.graph = cache["graph"] = cache.get("graph") or context.graph
        context.compile_key = compute_hash([settings | {"seed": None}, context.data.sizes, len(context.data.train)])


def count_parameters(module: torch.nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())
