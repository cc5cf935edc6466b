"""Give a repeated study's started cells their saved settings and splits, which a later recipe may not reproduce."""

import dataclasses
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from gnnkg.config.settings import SOURCE_HASH, Settings, format_diff
from gnnkg.data.dataset import Dataset
from gnnkg.errors import InputError
from gnnkg.pipeline.resume import get_explicit_settings
from gnnkg.pipeline.run import Run
from gnnkg.storage.datasets import compute_fingerprint
from gnnkg.storage.manifest import get_identity_fields
from gnnkg.storage.migrations import ADDED_SETTINGS, FORMAT_1_HASH_SUFFIX, FORMAT_2_PLUGIN_HASH
from gnnkg.storage.run_directory import RunDirectory
from gnnkg.storage.study_files import (
    RUNS_DIRECTORY,
    SEARCHES_DIRECTORY,
    Row,
    SearchDirectory,
    StudyDirectory,
    get_study_hash_suffix,
)
from gnnkg.study.config import Cell, compute_study_hash
from gnnkg.study.job import ExperimentKey
from gnnkg.study.results import Results

_DIRECTORY_NAME = re.compile(r"(?P<cell>.*)seed=\d+-(?P<settings_hash>\w+)")


@dataclasses.dataclass
class _SavedCell:
    """The directories of one cell under one settings hash."""

    runs: list[RunDirectory] = dataclasses.field(default_factory=list)
    search: SearchDirectory | None = None


class _StartedCell(NamedTuple):
    cell: Cell
    hash_suffix: str
    recipe_difference: str = ""  # empty if the current recipe gives the saved settings


def restore_cells(cells: list[Cell], results: Results, directory: StudyDirectory, baseline: str | None) -> list[Cell]:
    """Return `cells`, with the saved settings and dataset in each one that was started with the same request.

    Raises:
        InputError: If the cells would not compare with the finished rows, or with each other.
    """
    restorer = _CellRestorer(cells, results, directory, baseline)
    started = {cell.job.key: restored for cell in cells if (restored := restorer.restore(cell))}
    new_keys = [cell.job.key for cell in cells if cell.job.key not in started]
    for cell in cells:
        if cell.job.key in new_keys and cell.job.key in results.finished_cells:
            results.require_comparable(cell.job.row)
    for key, started_cell in started.items():
        if new_keys and started_cell.recipe_difference:
            raise InputError(
                f"{directory.path} was started under an earlier recipe (for {key.label} on {key.data}: "
                f"{started_cell.recipe_difference}), so {new_keys[0].label} on {new_keys[0].data}, which was never "
                "started, would not compare. Remove the cells that were never started, or choose another --out."
            )

    suffixes = {key.data: started_cell.hash_suffix for key, started_cell in started.items() if started_cell.hash_suffix}
    # A finished cell that the study no longer lists cannot be compared with the current recipe.
    unverified_data = {key.data for key in results.finished_cells if key not in started}
    restored_cells = []
    for cell in cells:
        key = cell.job.key
        if key in started:
            cell = started[key].cell
        if key in started or key.data not in unverified_data:
            row = cell.job.row | {"study_hash": cell.job.row["study_hash"] + suffixes.get(key.data, "")}
            cell = dataclasses.replace(cell, job=dataclasses.replace(cell.job, row=row))
        results.require_comparable(cell.job.row)
        restored_cells.append(cell)
    return restored_cells


class _CellRestorer:
    def __init__(self, cells: list[Cell], results: Results, directory: StudyDirectory, baseline: str | None) -> None:
        self.results = results
        self.baseline = baseline
        self.saved_cells = _index_directories(directory.path)
        self.records = {cell.job.key: results.get_cell_record(cell.job.key) for cell in cells}
        # Different keys, such as an ablation and a variant of one name, can have the same directory prefix.
        rows = [*(cell.job.row for cell in cells), *filter(None, self.records.values())]
        self.assigned_hashes = {row["settings_hash"] for row in rows}
        self.datasets: dict[tuple[str, str], Dataset | None] = {}  # by current and saved fingerprint

    def restore(self, cell: Cell) -> _StartedCell | None:
        """Return None if the cell was never started, or only with another request."""
        key = cell.job.key
        record = self.records[key]
        current_hash = cell.job.row["settings_hash"]
        saved_by_hash = self.saved_cells.get(_get_directory_prefix(key), {})
        if key in self.results.finished_cells:
            is_current = self.results.finished_cells[key]["settings_hash"] == current_hash
        else:
            is_current = current_hash in saved_by_hash
        if is_current:
            return _StartedCell(cell, _get_hash_suffix(record, saved_by_hash.get(current_hash, _SavedCell())))
        # Formats 1 and 2 have no record of a cell until one of its runs ends.
        candidates = {record["settings_hash"]} if record else saved_by_hash.keys() - self.assigned_hashes
        for settings_hash in sorted(candidates & saved_by_hash.keys()):
            if started := self._restore_saved_cell(cell, record, settings_hash, saved_by_hash[settings_hash]):
                return started
        return None

    def _restore_saved_cell(
        self, cell: Cell, record: Row | None, settings_hash: str, saved: _SavedCell
    ) -> _StartedCell | None:
        job = cell.job
        tuned_settings = self.results.finished_cells.get(job.key, {}).get("tuned_settings", {})
        if bool(job.trial_count) != bool(saved.search or tuned_settings):
            return None
        settings, fingerprint = _load_settings(saved, job.settings)
        study_hash = compute_study_hash(fingerprint, cell.study_request, job.trial_count)
        if not _is_same_request(cell, record, settings, study_hash):
            return None
        data = self._restore_dataset(cell, saved, fingerprint)
        if data is None:
            return None
        if FORMAT_2_PLUGIN_HASH in settings:
            # The hash cannot be recomputed. Opening a finished run checks its scores, and so does resuming one.
            if finished_run := next((run for run in saved.runs if run.is_finished()), None):
                Run(finished_run.path, "cpu").inference_model  # noqa: B018
            elif job.key in self.results.finished_cells:
                return None

        num_layers = settings.get("encoder.num_layers", 0)
        row = job.row | {
            "num_layers": num_layers,
            "overrides": {key: settings[key] for key in job.row["overrides"] if key in settings},
            "controls": job.key.list_controls(num_layers, self.baseline),
            "settings_hash": settings_hash,
            "study_hash": study_hash,
        }
        ignored_fields = dict.fromkeys(["seed", SOURCE_HASH, FORMAT_2_PLUGIN_HASH, *tuned_settings])
        difference = format_diff(
            get_identity_fields(settings, fingerprint) | ignored_fields,
            get_identity_fields(job.settings, cell.fingerprint) | ignored_fields,
        )
        job = dataclasses.replace(job, row=row, settings=settings, data=data)
        restored = dataclasses.replace(cell, job=job, fingerprint=fingerprint)
        return _StartedCell(restored, _get_hash_suffix(record, saved), difference)

    def _restore_dataset(self, cell: Cell, saved: _SavedCell, fingerprint: str) -> Dataset | None:
        """Return the cell's dataset with the saved splits, or None if its triples are not the saved ones."""
        if fingerprint == cell.fingerprint:
            return cell.job.data
        cache_key = cell.fingerprint, fingerprint
        if cache_key not in self.datasets and saved.runs:
            data = cell.job.data.replace_splits(saved.runs[0].load_dataset(saved.runs[0].load_manifest()))
            self.datasets[cache_key] = data if data is not None and compute_fingerprint(data) == fingerprint else None
        return self.datasets.get(cache_key)


def _index_directories(study_path: Path) -> dict[str, dict[str, _SavedCell]]:
    """Return the run and search directories, by the cell's directory prefix and then by settings hash."""
    index: dict[str, dict[str, _SavedCell]] = defaultdict(lambda: defaultdict(_SavedCell))
    for path in sorted((study_path / RUNS_DIRECTORY).glob("*")):
        if (match := _DIRECTORY_NAME.fullmatch(path.name)) and RunDirectory(path).has_manifest():
            index[match["cell"]][match["settings_hash"]].runs.append(RunDirectory(path))
    for path in (study_path / SEARCHES_DIRECTORY).glob("*"):
        if (match := _DIRECTORY_NAME.fullmatch(path.name)) and SearchDirectory(path).has_manifest():
            index[match["cell"]][match["settings_hash"]].search = SearchDirectory(path)
    return index


def _get_directory_prefix(key: ExperimentKey) -> str:
    return key.make_directory_name(0, "").removesuffix("seed=0")


def _get_hash_suffix(record: Row | None, saved: _SavedCell) -> str:
    if record:
        return FORMAT_1_HASH_SUFFIX if record["study_hash"].endswith(FORMAT_1_HASH_SUFFIX) else ""
    return get_study_hash_suffix(saved.runs[0].read_manifest()) if saved.runs else ""


def _load_settings(saved: _SavedCell, current: Settings) -> tuple[Settings, str]:
    """Return the saved settings, before tuning if the search is still there, and the dataset's fingerprint."""
    if saved.search is None:
        manifest = saved.runs[0].load_manifest()
        return manifest.settings, manifest.data.fingerprint
    identity_fields = saved.search.load_manifest().settings
    fingerprint = identity_fields.pop("data")
    other_fields = {key: value for key, value in current.items() if key == "recipe" or key.startswith("data.")}
    return other_fields | identity_fields, fingerprint


def _is_same_request(cell: Cell, record: Row | None, settings: Settings, study_hash: str) -> bool:
    """Return whether the stated settings have their saved values, and no earlier override was removed."""
    explicit_settings = get_explicit_settings(cell.request, settings, ["recipe", "ablation"], has_data=True)
    if record:
        removed_overrides = (record["overrides"] or {}).keys() - {*cell.job.row["overrides"], *explicit_settings}
        if removed_overrides or record["study_hash"].removesuffix(FORMAT_1_HASH_SUFFIX) != study_hash:
            return False
    return all((ADDED_SETTINGS | settings).get(key) == value for key, value in explicit_settings.items())
