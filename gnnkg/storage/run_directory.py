"""The files of a run."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gnnkg.config.settings import compute_hash
from gnnkg.data.dataset import Dataset
from gnnkg.models.inference import TrainedWeights
from gnnkg.storage import keys, migrations
from gnnkg.storage.datasets import Vocabulary, compute_fingerprint, decode_dataset, encode_arrays, encode_vocabulary
from gnnkg.storage.directory import ArtifactDirectory
from gnnkg.storage.manifest import RunManifest, RunResult

RESULT_FILE = "result.json"
LOG_FILE = "log.jsonl"
VOCABULARY_FILE = "vocabulary.json"
BLOCKS_FILE = "blocks.json"
TRIPLES_FILE = "facts.safetensors"
WEIGHTS_FILE = "weights.safetensors"
CHECKPOINT_FILE = "checkpoint.safetensors"
Log = list[dict[str, Any]]  # a record per epoch


class RunDirectory(ArtifactDirectory):
    """Reads a run of any format as the current one, and checks each file against its hash."""

    def __init__(self, path: str | Path) -> None:
        super().__init__(path, "run")

    def is_finished(self) -> bool:
        return self.has_file(RESULT_FILE)

    def load_manifest(self) -> RunManifest:
        stored = self.read_manifest()
        with self.translate_schema_errors(self.manifest_name):
            if migrations.has_settings_hash(stored) and stored.get("digest") != compute_hash(stored["settings"]):
                raise self.make_corruption_error(f"the settings in {self.manifest_name} do not match their digest")
            return RunManifest.model_validate(migrations.migrate_manifest(stored))

    def save_manifest(self, manifest: RunManifest) -> None:
        self.write_manifest(manifest.model_dump() | {"digest": compute_hash(manifest.settings)})

    def load_dataset(self, manifest: RunManifest) -> Dataset:
        arrays = {key: tensor.numpy() for key, tensor in self.read_tensors(TRIPLES_FILE)[0].items()}
        with self.translate_schema_errors(VOCABULARY_FILE):
            vocabulary = Vocabulary.model_validate(migrations.migrate_vocabulary(self.read_json(VOCABULARY_FILE)))
        with self.translate_schema_errors(TRIPLES_FILE):
            data = decode_dataset(manifest.data.type, vocabulary, arrays)
        if compute_fingerprint(data) != manifest.data.fingerprint:
            raise self.make_corruption_error(f"{VOCABULARY_FILE} and {TRIPLES_FILE} do not match the fingerprint")
        return data

    def save_dataset(self, data: Dataset) -> None:
        self.save_vocabulary(data)
        self.write_tensors(TRIPLES_FILE, encode_arrays(data))

    def save_vocabulary(self, data: Dataset) -> None:
        self.write_json(VOCABULARY_FILE, dict(encode_vocabulary(data)), indent=None)

    def load_result(self) -> dict[str, Any]:
        result = self.read_json(RESULT_FILE)
        self.validate(RESULT_FILE, RunResult, result)
        return result

    def load_weights(self, manifest: RunManifest, device: torch.device) -> TrainedWeights:
        tensors, identity_hash = self.read_tensors(WEIGHTS_FILE, device)
        if identity_hash not in (None, manifest.compute_identity_hash()):
            raise self.make_corruption_error(f"{WEIGHTS_FILE} belongs to another run")
        module_keys = keys.invert_keys(keys.get_module_keys(manifest.settings["model"]))
        extra_keys = keys.invert_keys(keys.EXTRA_KEYS)
        weights = TrainedWeights({}, {})
        for key, tensor in tensors.items():
            if key.startswith(keys.MODULE_PREFIX):
                weights.module_state[keys.translate_key(key.removeprefix(keys.MODULE_PREFIX), module_keys)] = tensor
            else:
                weights.extra[extra_keys.get(key, key)] = tensor
        return weights

    def save_weights(self, manifest: RunManifest, weights: TrainedWeights) -> None:
        module_keys = keys.get_module_keys(manifest.settings["model"])
        tensors = {keys.MODULE_PREFIX + keys.translate_key(k, module_keys): t for k, t in weights.module_state.items()}
        tensors |= {keys.EXTRA_KEYS.get(key, key): tensor for key, tensor in weights.extra.items()}
        self.write_tensors(WEIGHTS_FILE, tensors, manifest.compute_identity_hash())

    def load_checkpoint(self, manifest: RunManifest, module: torch.nn.Module) -> tuple[dict[str, Tensor], Log]:
        """Load the trainer's state and log. Tensors stay on the CPU, where an optimizer keeps its step counts."""
        state, log = self.read_tensors(CHECKPOINT_FILE)
        module_keys = keys.get_module_keys(manifest.settings["model"])
        ndims = {keys.translate_key(name, module_keys): weight.dim() for name, weight in module.named_parameters()}
        state = migrations.migrate_checkpoint(state, ndims, manifest.settings)
        python_keys = keys.invert_keys(module_keys)
        return {keys.translate_checkpoint_key(key, python_keys): tensor for key, tensor in state.items()}, log

    def save_checkpoint(self, manifest: RunManifest, state: dict[str, Tensor], log: Log) -> None:
        module_keys = keys.get_module_keys(manifest.settings["model"])
        stored = {keys.translate_checkpoint_key(key, module_keys): tensor for key, tensor in state.items()}
        self.write_tensors(CHECKPOINT_FILE, stored, log)
        self.write_lines(LOG_FILE, log)
