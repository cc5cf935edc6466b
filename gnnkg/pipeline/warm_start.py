"""Initialize a run from a parent run, on a graph that may have grown."""

import dataclasses
from typing import Any

import torch

from gnnkg.data.dataset import Dataset
from gnnkg.errors import InputError
from gnnkg.models.inference import InferenceModel
from gnnkg.nn.embedding import VocabularyName
from gnnkg.pipeline.run import Run
from gnnkg.pipeline.run_spec import RunSpec
from gnnkg.training.task import TrainingTask

# The other reader settings describe one input file.
INHERITED_DATA_SETTINGS = ("targets", "valid_share", "test_share", "most_held_out", "split_seed")


def inherit_settings(parent: Run, request: RunSpec, keep_recipe: bool) -> RunSpec:
    """Add the parent's model settings to `request` and, with `keep_recipe`, its other overrides too."""
    settings = parent.settings
    if not request.model.supports_warm_start:
        raise InputError(f"{request.model.name} cannot start from another run.")
    if request.model.name != settings["model"]:
        raise InputError(f"{parent.path} holds {settings['model']}, so cannot start {request.model.name}.")
    inherited = {key: value for key, value in settings.items() if key.partition(".")[0] in request.model.components}
    inherited |= {f"data.{name}": settings[f"data.{name}"] for name in INHERITED_DATA_SETTINGS}
    ablation = inherited.pop(request.model.ablation_key, ())
    if keep_recipe:
        inherited["loss"] = settings["loss"]
        parent_request = RunSpec.create(settings["model"], ablation, settings["recipe"], 0, {"loss": settings["loss"]})
        recipe_settings = parent_request.resolve(parent.data)
        sections = ["training", "task"]
        if request.overrides.get("loss", settings["loss"]) == settings["loss"]:
            sections.append("objective")
        inherited |= {
            key: value
            for key, value in settings.items()
            if key.partition(".")[0] in sections and value != recipe_settings[key]
        }
    return dataclasses.replace(
        request, ablation=request.ablation or tuple(ablation), overrides=inherited | request.overrides
    )


@torch.no_grad()
def transfer_weights(parent: InferenceModel, task: TrainingTask) -> None:
    """Copy the parent's weights. Embedding rows are matched by name, and new names keep their initial values."""
    if not set(parent.data.entities) & set(task.data.entities):
        raise InputError("The parent run has no entity in common with this data.")
    state = task.model.state_dict(keep_vars=True)
    unnamed_state = {}
    for key, source in parent.weights.module_state.items():
        target = state.get(key)
        vocabulary = getattr(target, "row_names", None)
        fixed_dimensions = slice(1 if vocabulary else 0, None)
        if target is None or source.shape[fixed_dimensions] != target.shape[fixed_dimensions]:
            raise InputError(
                f"The parent run's {key}, of shape {tuple(source.shape)}, does not match this model. Keep its settings."
            )
        if vocabulary:
            row_by_name = {name: row for row, name in enumerate(_get_row_names(parent.data, vocabulary, len(source)))}
            rows = torch.tensor(
                [row_by_name.get(name, -1) for name in _get_row_names(task.data, vocabulary, len(target))]
            )
            target[rows >= 0] = source[rows[rows >= 0]].to(target.device)
        else:
            unnamed_state[key] = source
    task.model.load_state_dict(unnamed_state, strict=False)


def _get_row_names(data: Dataset, vocabulary: VocabularyName, row_count: int) -> list[Any]:
    """Return a key for each row of an embedding matrix. Rows beyond the vocabulary are numbered."""
    names: list[Any] = data.entities if vocabulary == "entities" else data.relations
    if vocabulary == "types":
        names = [(name, is_inverse) for is_inverse in (False, True) for name in data.relations]
    return [*names, *range(row_count - len(names))]
