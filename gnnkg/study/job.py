"""The key of a study's cell, its controls, and the job that trains it."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

from gnnkg.config.settings import Settings
from gnnkg.data.dataset import Dataset
from gnnkg.pipeline.train import make_slug
from gnnkg.storage.study_files import Row

PATH_GNN_MODEL = "nbfnet"
PATH_COUNTING_MODEL = "paths"


class ExperimentKey(NamedTuple):
    """Identifies a cell: one model with one set of settings on one dataset. A depth or pool of 0 is the recipe's."""

    data: str
    model: str
    ablation: str = ""
    depth: int = 0
    pool: int = 0
    variant: str = ""

    @classmethod
    def from_row(cls, row: Row) -> ExperimentKey:
        return cls(*(row[field] for field in cls._fields))

    @property
    def encoder(self) -> str:
        return self.model.rpartition("+")[0] or "none"

    @property
    def decoder(self) -> str:
        return self.model.rpartition("+")[2]

    @property
    def is_default(self) -> bool:
        """Whether the cell is its model with no ablation, depth, pool or variant."""
        return self == ExperimentKey(self.data, self.model)

    @property
    def label(self) -> str:
        sizes = [f"{axis} {size}" for axis, size in [("depth", self.depth), ("pool", self.pool)] if size]
        return " ".join(filter(None, [self.model, self.ablation, *sizes, self.variant]))

    def make_directory_name(self, seed: int | str, settings_hash: str) -> str:
        sizes = [f"{axis}={size}" for axis, size in [("depth", self.depth), ("pool", self.pool)] if size]
        ablation = self.ablation.replace(",", "+")
        return make_slug(self.data, self.model, ablation, *sizes, self.variant, f"seed={seed}", settings_hash)

    def list_controls(self, num_layers: int, baseline: str | None = None) -> list[list[Any]]:
        """List the cells that differ from this one in one factor, as a row stores them."""
        return [[comparison, *key[1:]] for comparison, key in self._iterate_controls(num_layers, baseline)]

    def _iterate_controls(self, num_layers: int, baseline: str | None) -> Iterator[tuple[str, ExperimentKey]]:
        if self.pool:
            yield "pool", self._replace(pool=0)
        elif self.ablation:
            yield "ablation", self._replace(ablation="")
        elif self.variant:
            yield "variant", self._replace(variant="")
        elif num_layers > 1:
            yield "depth", self._replace(depth=1)
            if self.depth:
                yield "depth", self._replace(depth=0)  # used only if the recipe's depth is 1
        if not self.is_default:
            return
        if self.encoder != "none":
            yield "encoder", self._replace(model=self.decoder)
        if num_layers:
            yield "lte", self._replace(model=f"lte+{self.decoder}")
        if self.model == PATH_GNN_MODEL:
            yield "counting", self._replace(model=PATH_COUNTING_MODEL)
        if baseline and baseline != self.model:
            yield "baseline", self._replace(model=baseline)


@dataclasses.dataclass(frozen=True)
class Job:
    """Everything that a worker needs to train a cell, or to tune it.

    Attributes:
        row: The fields of its result row that are known before it runs.
        trial_count: The number of trials of the search that must precede training.
        fixed_settings: The names of the settings that the search must not vary.
    """

    row: Row
    settings: Settings
    data: Dataset
    trial_count: int = 0
    fixed_settings: tuple[str, ...] = ()

    @property
    def key(self) -> ExperimentKey:
        return ExperimentKey.from_row(self.row)

    @property
    def name(self) -> str:
        return self.key.make_directory_name(self.settings["seed"], self.row["settings_hash"])

    def with_seed(self, seed: int) -> Job:
        return dataclasses.replace(self, row=self.row | {"seed": seed}, settings=self.settings | {"seed": seed})

    def with_tuned_settings(self, tuned_settings: Settings) -> Job:
        row = self.row | {"tuned_settings": tuned_settings}
        return dataclasses.replace(self, row=row, settings=self.settings | tuned_settings, trial_count=0)
