"""A study's result rows, merged from one or more directories."""

from collections.abc import Iterable
from pathlib import Path

from gnnkg.errors import InputError
from gnnkg.storage.study_files import Row, StudyDirectory, decode_row
from gnnkg.study.job import ExperimentKey


class Results:
    """The results of a study.

    Attributes:
        rows: At most one row for each cell and seed.
        graphs: The statistics of each dataset.
        finished_cells: The first finished row of each cell.
        pending_cells: The record of each cell that was scheduled and has no finished row.
    """

    def __init__(self, directories: Iterable[str | Path] = ()) -> None:
        self.name = ""
        self.rows: dict[tuple[ExperimentKey, int], Row] = {}
        self.graphs: dict[str, dict[str, float]] = {}
        self.finished_cells: dict[ExperimentKey, Row] = {}
        self.pending_cells: dict[ExperimentKey, Row] = {}
        self._study_hashes: dict[str, str] = {}  # by dataset
        for path in directories:
            self._merge_directory(StudyDirectory(path))

    def _merge_directory(self, directory: StudyDirectory) -> None:
        manifest = directory.load_manifest()
        self.name = self.name or manifest.name
        self.graphs |= manifest.graphs
        for record in manifest.pending:
            self.schedule_cell(decode_row(record.model_dump(by_alias=True, exclude_unset=True)))
        for row in directory.load_rows():
            # Format 1 stored no controls.
            self.add_row({"controls": ExperimentKey.from_row(row).list_controls(row["num_layers"])} | row)

    def require_comparable(self, row: Row) -> None:
        """Raise `InputError` if `row` has other data or settings than the finished rows."""
        key = ExperimentKey.from_row(row)
        has_same_study = key.variant or self._study_hashes.get(key.data, row["study_hash"]) == row["study_hash"]
        if not has_same_study or self.finished_cells.get(key, row)["settings_hash"] != row["settings_hash"]:
            raise InputError(
                f"There are already results for {key.data} from other data, another recipe, other settings or other "
                f"plugin code, and {key.label} would not compare. Keep the two in separate directories (--out)."
            )

    def is_done(self, row: Row) -> bool:
        """Return whether the cell and seed of `row` have a finished row."""
        return self.rows.get(_get_row_key(row), {}).get("status") == "done"

    def add_row(self, row: Row) -> None:
        """Add `row`, unless its cell and seed have a finished row."""
        key = ExperimentKey.from_row(row)
        if row["status"] == "done":
            self.require_comparable(row)
            self.finished_cells.setdefault(key, row)
            self.pending_cells.pop(key, None)
            if not key.variant:
                self._study_hashes[key.data] = row["study_hash"]
        if not self.is_done(row):
            self.rows[_get_row_key(row)] = row

    def schedule_cell(self, record: Row) -> None:
        key = ExperimentKey.from_row(record)
        if key not in self.finished_cells:
            self.pending_cells[key] = record

    def get_cell_record(self, key: ExperimentKey) -> Row | None:
        """Return the hashes and overrides that a cell finished with, or else was last scheduled with."""
        failed_rows = (row for (row_key, _), row in self.rows.items() if row_key == key)
        return self.finished_cells.get(key) or self.pending_cells.get(key) or next(failed_rows, None)

    def update_comparisons(self, row: Row) -> None:
        """Copy the controls and overrides of `row` to the finished row of its cell and seed."""
        self.rows[_get_row_key(row)] |= {field: row[field] for field in ("controls", "overrides")}

    def save(self, directory: StudyDirectory) -> None:
        directory.save_manifest(self.name, self.graphs, list(self.pending_cells.values()))
        directory.save_rows(list(self.rows.values()))


def _get_row_key(row: Row) -> tuple[ExperimentKey, int]:
    return ExperimentKey.from_row(row), row["seed"]
