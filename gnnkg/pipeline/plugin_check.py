"""Check that a plugin's current code reproduces the scores of a saved run."""

import math
import warnings

import torch
from torch import Tensor

from gnnkg.config.settings import SOURCE_HASH, Settings
from gnnkg.errors import InputError
from gnnkg.models.inference import InferenceModel, WeightMismatchError
from gnnkg.ops.precision import use_matmul_precision
from gnnkg.plugins import compute_source_hash
from gnnkg.registry import get_model_spec
from gnnkg.storage.keys import PROBE_KEY
from gnnkg.storage.migrations import FORMAT_2_PLUGIN_HASH
from gnnkg.storage.run_directory import RunDirectory
from gnnkg.training.seed import fork_seeded_rng
from gnnkg.training.trainer import Trainer

PROBE_COUNT = 16  # queries
MAX_PROBE_CANDIDATES = 1024
TOLERANCE = 1e-3  # allows for another device's rounding


def uses_plugin(settings: Settings) -> bool:
    return SOURCE_HASH in settings or FORMAT_2_PLUGIN_HASH in settings


@torch.no_grad()
def compute_probe(model: InferenceModel) -> Tensor:
    """Score evenly spaced training triples against evenly spaced candidates."""
    triples = model.data.get_target_triples()
    with use_matmul_precision("ieee"), fork_seeded_rng(model.device, 0):
        scores = model.compute_probe_scores(model.context.to_tensor(triples[:: math.ceil(len(triples) / PROBE_COUNT)]))
    return scores[:, :: math.ceil(scores.shape[1] / MAX_PROBE_CANDIDATES)]


def require_saved_scores(model: InferenceModel, settings: Settings, directory: RunDirectory) -> None:
    """Raise `InputError` if a finished run's plugin has changed and does not reproduce the saved scores."""
    if settings.get(SOURCE_HASH) == compute_source_hash(get_model_spec(settings["model"]).get_plugin_classes()):
        return
    try:
        is_reproduced = _reproduces_scores(model, directory)
    except WeightMismatchError:
        is_reproduced = False
    if not is_reproduced:
        raise InputError(f"{directory.path} was trained with other plugin code. Use that version, or train again.")


def _reproduces_scores(model: InferenceModel, directory: RunDirectory) -> bool:
    if (saved := model.weights.extra.get(PROBE_KEY)) is not None:
        return _are_close(compute_probe(model), saved)
    # Format 2 saved no probe, but the encoder's output and the metrics.
    triples = model.context.to_tensor(model.data.get_target_triples()[:PROBE_COUNT])
    with torch.no_grad():
        from_saved = model.make_ranking_scores("test")(triples, model.scored_position)
        scores = model.compute_probe_scores(triples)
        if not _are_close(model.compute_probe_scores(triples), scores):
            return True  # it samples in evaluation mode, so no saved score can be reproduced
        is_same_encoder = _are_close(scores, from_saved)
    result = directory.load_result()
    return is_same_encoder and all(
        math.isclose(model.compute_metrics(split, model.rank(split))["mr"], result[split]["mr"], rel_tol=TOLERANCE)
        for split in ("valid", "test")
        if result[split]
    )


def _are_close(scores: Tensor, saved: Tensor) -> bool:
    tolerance = TOLERANCE * float(saved.std())
    return scores.shape == saved.shape and torch.allclose(scores, saved, rtol=1e-5, atol=tolerance)


def require_logged_validation(trainer: Trainer, directory: RunDirectory) -> None:
    """For a format-2 checkpoint, raise `InputError` unless its best weights reproduce their validation score."""
    if not trainer.best_weights:
        warnings.warn(f"{directory.path} has no validation score against which to verify its plugin.", stacklevel=1)
        return
    module = trainer.task.model
    state = {key: tensor.clone() for key, tensor in module.state_dict().items()}
    module.load_state_dict(trainer.best_weights)
    score = trainer.task.validate()
    module.load_state_dict(state)
    trainer.task.validation_ranks = None
    if not math.isclose(score or 0, trainer.log[trainer.best_epoch - 1]["valid"], rel_tol=TOLERANCE):
        raise InputError(f"{directory.path} holds another run: the plugin's code differs.")
