"""Expand a study's definition into cells and jobs."""

import dataclasses
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from gnnkg.config.ablations import ENCODER_ABLATIONS, REWIRED_END, parse_ablations
from gnnkg.config.resolve import flatten_settings
from gnnkg.config.settings import Settings, compute_hash
from gnnkg.data.dataset import Dataset
from gnnkg.datasets import catalog
from gnnkg.errors import InputError
from gnnkg.logs import logger
from gnnkg.models.spec import ModelSpec
from gnnkg.pipeline.run_spec import RunSpec
from gnnkg.plugins import load_plugin
from gnnkg.registry import get_model_spec
from gnnkg.storage.datasets import compute_fingerprint
from gnnkg.storage.manifest import get_identity_fields
from gnnkg.study.definition import Block, find_definition, parse_seeds, read_definition
from gnnkg.study.job import ExperimentKey, Job

CONTROL_VARIANT = "none"


@dataclasses.dataclass(frozen=True)
class Cell:
    """A cell of a study.

    Attributes:
        job: The template of its jobs, which differ in the seed.
        request: What the user stated for this cell.
        study_request: What the user stated for the whole study, and the cell's variant.
    """

    job: Job
    fingerprint: str
    request: RunSpec
    study_request: RunSpec
    seeds: list[int]


class Grid:
    """A study's definition, with the caller's changes.

    Args:
        study: A bundled study's name, or a YAML file.
        data: Replaces the file's `data`.
        seeds: Replaces the file's `seeds`.
        overrides: Added to the file's `set`.
    """

    def __init__(
        self,
        study: str | Path,
        data: Sequence[str | Path] = (),
        seeds: Sequence[int] | str | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        self.path = find_definition(study)
        self.definition = read_definition(self.path)
        for name in self.definition.plugins:
            load_plugin(self.path.parent / name)
        self.sources = [*map(str, data)] or [self._resolve_path(name) for name in self.definition.data]
        self.recipe = self._resolve_path(self.definition.recipe)
        self.overrides = flatten_settings(overrides or {})
        self.seeds = parse_seeds(seeds) if seeds else None
        self.trial_count = self.definition.trial_count
        self.baseline = get_model_spec(self.definition.baseline).name if self.definition.baseline else None
        self._datasets: dict[str, tuple[Dataset, str]] = {}
        self._logged_summaries: set[str] = set()
        if not self.sources:
            raise InputError(f"{self.path} names no data. Add `data:` to it, or pass --data.")
        if len({get_data_name(source) for source in self.sources}) < len(set(self.sources)):
            raise InputError(f"The datasets of a study must have different names, got {self.sources}.")

    def list_jobs(self) -> list[Job]:
        """Return a job for each run, under the current recipes."""
        return list_jobs(self.expand_cells())

    def expand_cells(self) -> list[Cell]:
        """Return the cells in the file's order, under the current recipes."""
        cells: dict[ExperimentKey, Cell] = {}
        for block, source in itertools.product(self.definition.list_blocks(), self.sources):
            for cell in self._expand_block(block, source):
                first_cell = cells.setdefault(cell.job.key, cell)
                if first_cell.job.settings != cell.job.settings:
                    raise InputError(
                        f"{self.path} gives {cell.job.key.label} two sets of settings. Make one a variant."
                    )
                first_cell.seeds.extend([seed for seed in cell.seeds if seed not in first_cell.seeds])
        if not cells:
            raise InputError(f"{self.path} has no runs. It needs `models:`, and ablations that apply to them.")
        if self.baseline:
            all_seeds = _list_seeds(list(cells.values()))
            for source in self.sources:
                for cell in self._expand_block(Block(models=[self.baseline]), source):
                    cells[cell.job.key] = dataclasses.replace(cells.get(cell.job.key, cell), seeds=all_seeds)
        _require_comparable(list(cells.values()))
        return list(cells.values())

    def _resolve_path(self, name: str) -> str:
        """Resolve `name` against the definition's directory, if it is a file there and not a named dataset."""
        path = self.path.parent / name
        return str(path) if path.exists() and not catalog.has_dataset(name) else name

    def _expand_block(self, block: Block, source: str) -> Iterator[Cell]:
        models = self._list_models(block)
        known_ablations = [*ENCODER_ABLATIONS, *(name for model in models for name in model.ablations)]
        ablations = [parse_ablations(entry, dict.fromkeys(known_ablations)) for entry in block.ablations or [""]]
        for model, variant in itertools.product(models, {CONTROL_VARIANT: {}} | block.variants):
            sizes = list(itertools.product(block.depths or [None], block.pools or [None]))
            if block.variants and variant not in block.variants:  # the implicit control
                sizes = [(None, None)]
            variant_name = "" if variant == CONTROL_VARIANT else variant
            for ablation, (depth, pool) in itertools.product(ablations, sizes):
                # An ablation that a model lacks drops the cell; a depth or pool that it lacks is ignored.
                if not set(ablation) <= set(model.ablations):
                    continue
                key = ExperimentKey(
                    get_data_name(source), model.name, ",".join(ablation), depth or 0, pool or 0, variant_name
                )
                if cell := self._make_cell(key, block, block.variants.get(variant, {}), source):
                    yield cell

    def _list_models(self, block: Block) -> list[ModelSpec]:
        if block.encoders and not block.decoders:
            raise InputError(f"{self.path} lists encoders but no decoders. Add a line such as `decoders: [distmult]`.")
        pairs = itertools.product(block.encoders or ["none"], block.decoders)
        return [get_model_spec(name) for name in [*block.models, *map("+".join, pairs)]]

    def _make_cell(self, key: ExperimentKey, block: Block, variant_overrides: Settings, source: str) -> Cell | None:
        """Return None if the pool is at least as large as the graph."""
        recipe = self._resolve_path(block.recipe) if block.recipe else self.recipe
        final_overrides = self.overrides | variant_overrides
        request = _create_request(key, recipe, self.definition.overrides | block.overrides | final_overrides)
        study_request = _create_request(key, self.recipe, self.definition.overrides | final_overrides)
        data, fingerprint = self._load_dataset(source, request)

        default_depth = request.resolve(data).get("encoder.num_layers")
        if not default_depth or key.depth == default_depth:
            key = key._replace(depth=0)
        if not REWIRED_END.keys() & request.ablation:
            key = key._replace(pool=0)
        if key.pool >= len(data.entities):
            return None
        sizes = {name: size for name, size in [("encoder.num_layers", key.depth), ("encoder.pool", key.pool)] if size}
        request.overrides |= sizes

        settings = request.resolve(data)
        recipe_settings = _create_request(key, request.recipe, sizes).resolve(data)
        num_layers = settings.get("encoder.num_layers", 0)
        trial_fields = {"tune": self.trial_count} if self.trial_count else {}
        row = key._asdict() | {
            "num_layers": num_layers,
            "recipe": request.recipe,
            "overrides": _find_overrides(settings, recipe_settings, request),
            "controls": key.list_controls(num_layers, self.baseline),
            "settings_hash": compute_hash(get_identity_fields(settings, fingerprint) | trial_fields),
            "study_hash": compute_study_hash(fingerprint, study_request, self.trial_count),
        }
        if self.trial_count:
            row["trials"] = self.trial_count
        job = Job(row, settings, data, self.trial_count, tuple(request.overrides))
        seeds = self.seeds or (self.definition.seeds if block.seeds is None else block.seeds)
        return Cell(job, fingerprint, request, study_request, list(seeds))

    def _load_dataset(self, source: str, request: RunSpec) -> tuple[Dataset, str]:
        """Return the dataset and its fingerprint, reading it once for each set of reader settings."""
        cache_key = json.dumps([source, request.model.reader.__name__, request.get_data_settings()])
        if cache_key not in self._datasets:
            data = request.read_data(source)
            if not len(data.test):
                raise InputError(f"{source} has no test triples, so a study has nothing to compare.")
            summary = "\n".join(f"{get_data_name(source)}: {line}" for line in data.format_load_summary())
            if summary and summary not in self._logged_summaries:
                self._logged_summaries.add(summary)
                logger.info(summary)
            self._datasets[cache_key] = data, compute_fingerprint(data)
        return self._datasets[cache_key]


def list_jobs(cells: list[Cell]) -> list[Job]:
    """List the jobs seed by seed, so that an interrupted study has every cell."""
    return [cell.job.with_seed(seed) for seed in _list_seeds(cells) for cell in cells if seed in cell.seeds]


def get_data_name(source: str) -> str:
    return catalog.get_canonical_name(source) or Path(source).resolve().name


def compute_study_hash(fingerprint: str, study_request: RunSpec, trial_count: int) -> str:
    """Hash what all rows on a dataset must share: the data, the recipe's name and the study-wide overrides."""
    overrides = {key: str(value) for key, value in study_request.overrides.items()}
    if trial_count:
        overrides["tune"] = str(trial_count)
    return compute_hash([fingerprint, study_request.recipe, overrides])


def _list_seeds(cells: list[Cell]) -> list[int]:
    return list(dict.fromkeys(seed for cell in cells for seed in cell.seeds))


def _create_request(key: ExperimentKey, recipe: str, overrides: Mapping[str, Any]) -> RunSpec:
    return RunSpec.create(key.model, key.ablation, recipe, 0, overrides)


def _find_overrides(settings: Settings, recipe_settings: Settings, request: RunSpec) -> Settings:
    """Return the settings that differ from the recipe's, and those that it lacks and `request` states."""

    def is_override(key: str) -> bool:
        if key in recipe_settings:
            return settings[key] != recipe_settings[key]
        return key in request.overrides or key.partition(".")[2] in request.overrides

    return {key: value for key, value in settings.items() if is_override(key)}


def _require_comparable(cells: list[Cell]) -> None:
    """Raise `InputError` unless the cells on each dataset, except variants, have one task and one split."""
    first_cells: dict[str, Cell] = {}
    for cell in cells:
        if cell.job.key.variant:
            continue
        reference = first_cells.setdefault(cell.job.key.data, cell)
        has_same_task = reference.request.model.reader == cell.request.model.reader
        if not has_same_task or reference.fingerprint != cell.fingerprint:
            raise InputError(
                f"{reference.job.key.model} and {cell.job.key.model} would not compare, as their "
                f"{'splits' if has_same_task else 'tasks'} differ. Give each a study of its own."
            )
