"""The files of a study and of a search. A stored key never changes; an alias maps it to its Python name."""

from pathlib import Path
from typing import Any, Literal, Self

import pydantic
from pydantic import Field, NonNegativeInt

from gnnkg.config.settings import Settings
from gnnkg.storage.directory import ArtifactDirectory
from gnnkg.storage.migrations import FORMAT_1_HASH_SUFFIX, has_settings_hash, migrate_study_row

ROWS_FILE = "results.jsonl"
TRIALS_FILE = "trials.jsonl"
RUNS_DIRECTORY = "runs"
SEARCHES_DIRECTORY = "searches"


Row = dict[str, Any]  # the fields of `ResultRow` by Python name, and a finished run's metrics
# The type of comparison, then the control's model, ablation, depth, pool and variant.
Control = tuple[str, str, str, int, int, str]


class CellRecord(pydantic.BaseModel, extra="allow"):
    """The fields that all rows of a cell share.

    Attributes:
        overrides: The settings that differ from the recipe. None in format 1.
        settings_hash: Of the cell's settings and data.
        study_hash: Of the data, the recipe's name and the study-wide overrides.
    """

    data: str
    model: str
    ablation: str
    depth: NonNegativeInt
    pool: NonNegativeInt
    variant: str
    num_layers: NonNegativeInt = Field(alias="layers")
    recipe: str
    overrides: Settings | None = Field(alias="departures")
    controls: list[Control] = []
    settings_hash: str = Field(alias="digest")
    study_hash: str = Field(alias="conditions")
    trials: NonNegativeInt = 0


class ResultRow(CellRecord):
    """A line of `results.jsonl`."""

    seed: NonNegativeInt
    status: Literal["done", "failed"]
    error: str = ""
    metric: str = ""
    train_seconds: float = 0.0
    tuned_settings: Settings = Field(default={}, alias="tuned")
    final_slope: float = Field(default=0.0, alias="pace")
    fingerprint: str = Field(default="", alias="split")
    block_scores: list[float] | None = Field(default=None, alias="blocks")

    @pydantic.model_validator(mode="after")
    def _validate_outcome(self) -> Self:
        required_keys = ("metric", "train_seconds") if self.status == "done" else ("error",)
        for key in required_keys:
            if key not in self.model_fields_set:
                raise ValueError(f"missing key {key!r}")
        if self.status == "done" and not isinstance(score := (self.model_extra or {}).get(self.metric), int | float):
            raise ValueError(f"{self.metric} must be a number, got {score!r}")
        return self


class StudyManifest(pydantic.BaseModel):
    """The content of `study.json`.

    Attributes:
        graphs: The statistics of each dataset.
        pending: The cells that have no finished row yet.
    """

    name: str
    graphs: dict[str, dict[str, int | float]]
    pending: list[CellRecord] = []


class SearchManifest(pydantic.BaseModel):
    """The content of `search.json`: the identity fields of the first trial."""

    settings: Settings


class Trial(pydantic.BaseModel):
    """A line of `trials.jsonl`."""

    valid_score: float = Field(alias="valid")
    settings: Settings

    model_config = pydantic.ConfigDict(validate_by_name=True, serialize_by_alias=True)


_STORED_KEYS = {name: field.alias for name, field in ResultRow.model_fields.items() if field.alias}
_PYTHON_NAMES = {key: name for name, key in _STORED_KEYS.items()}


def encode_row(row: Row) -> dict[str, Any]:
    return {_STORED_KEYS.get(name, name): value for name, value in row.items()}


def decode_row(stored: dict[str, Any]) -> Row:
    return {_PYTHON_NAMES.get(key, key): value for key, value in stored.items()}


def get_study_hash_suffix(run_manifest: dict[str, Any]) -> str:
    """Return the suffix of `study_hash` for a run that has no row, from the stored content of its `run.json`."""
    is_format_1_recipe = not has_settings_hash(run_manifest) and run_manifest["settings"]["recipe"] != "paper"
    return FORMAT_1_HASH_SUFFIX if is_format_1_recipe else ""


class StudyDirectory(ArtifactDirectory):
    """Reads a study of any format as the current one."""

    def __init__(self, path: str | Path) -> None:
        super().__init__(path, "study")

    def load_manifest(self) -> StudyManifest:
        return self.validate(self.manifest_name, StudyManifest, self.read_manifest())

    def save_manifest(self, name: str, graphs: dict[str, dict[str, float]], pending: list[Row]) -> None:
        self.write_manifest({"name": name, "graphs": graphs, "pending": [encode_row(record) for record in pending]})

    def load_rows(self) -> list[Row]:
        if not self.has_file(ROWS_FILE):
            return []
        rows = []
        for line_number, stored in enumerate(self.read_lines(ROWS_FILE), 1):
            with self.translate_schema_errors(f"{ROWS_FILE}, row {line_number}"):
                migrated = migrate_study_row(stored)
                ResultRow.model_validate(migrated)
            rows.append(decode_row(migrated))
        return rows

    def save_rows(self, rows: list[Row]) -> None:
        self.write_lines(ROWS_FILE, map(encode_row, rows))


class SearchDirectory(ArtifactDirectory):
    """The directory of a hyperparameter search."""

    def __init__(self, path: str | Path) -> None:
        super().__init__(path, "search")

    def load_manifest(self) -> SearchManifest:
        return self.validate(self.manifest_name, SearchManifest, self.read_manifest())

    def load_trials(self) -> list[Trial]:
        lines = self.read_lines(TRIALS_FILE) if self.has_file(TRIALS_FILE) else []
        return [self.validate(TRIALS_FILE, Trial, line) for line in lines]

    def save_trials(self, trials: list[Trial]) -> None:
        self.write_lines(TRIALS_FILE, (trial.model_dump() for trial in trials))
