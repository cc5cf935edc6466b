"""Paired differences between cells, with confidence intervals over seeds and over test triples."""

import dataclasses
from collections.abc import Iterable

import numpy as np
from scipy import stats

from gnnkg.storage.study_files import Row
from gnnkg.study.job import ExperimentKey

ALPHA = 0.05
MARGIN = 0.01  # of equivalence, in MRR
BOOTSTRAP_RESAMPLES = 4000

Cells = dict[ExperimentKey, dict[int, Row]]  # each cell's finished rows, by seed


def group_by_cell(rows: Iterable[Row]) -> Cells:
    cells: Cells = {}
    for row in rows:
        if row["status"] == "done":
            cells.setdefault(ExperimentKey.from_row(row), {})[row["seed"]] = row
    return cells


def get_values(cells: Cells, key: ExperimentKey, field: str | None = None) -> np.ndarray:
    """Return `field`, by default the task's test metric, as a `[num_seeds]` array."""
    return np.array([row[field or row["metric"]] for row in cells[key].values()], float)


def get_first_row(cells: Cells, key: ExperimentKey) -> Row:
    return next(iter(cells[key].values()))


def find_unconverged(cells: Cells, margin: float) -> set[ExperimentKey]:
    """Find the cells whose validation score was still gaining more than `margin` per tenth of the run."""
    return {
        key for key, rows in cells.items() if np.mean([row.get("final_slope", 0) for row in rows.values()]) > margin
    }


@dataclasses.dataclass(frozen=True)
class Effect:
    """The score of a treatment cell minus that of its control.

    Attributes:
        comparison: The factor in which the two differ, such as `ablation`.
        differences: One for each seed that both have.
        block_differences: One for each block of test triples, averaged over those seeds.
    """

    comparison: str
    treatment: ExperimentKey
    control: ExperimentKey
    differences: tuple[float, ...]
    block_differences: tuple[float, ...] = ()

    @property
    def mean(self) -> float:
        return float(np.mean(self.differences))

    @property
    def is_replicated(self) -> bool:
        """Whether it has several seeds, and therefore an interval."""
        return len(self.differences) > 1

    def compute_t_interval(self, tail: float = ALPHA / 2) -> tuple[float, float]:
        """Compute Student's t interval, with probability `tail` beyond each end. It is unbounded for one seed."""
        if not self.is_replicated:
            return -np.inf, np.inf
        half_width = stats.t.ppf(1 - tail, len(self.differences) - 1) * stats.sem(self.differences)
        return self.mean - half_width, self.mean + half_width

    def compute_bootstrap_interval(self) -> tuple[float, float]:
        """Compute the 95% percentile interval of a paired bootstrap over the blocks of test triples."""
        block_count = len(self.block_differences)
        if block_count < 2:
            return -np.inf, np.inf
        means = np.random.default_rng(0).choice(self.block_differences, (BOOTSTRAP_RESAMPLES, block_count)).mean(1)
        low, high = np.quantile(means, [ALPHA / 2, 1 - ALPHA / 2])
        return float(low), float(high)

    def is_significant_gain(self) -> bool:
        """Return whether the t interval, and the bootstrap interval if there are blocks, lie above 0."""
        if not self.compute_t_interval()[0] > 0:
            return False
        return not self.block_differences or self.compute_bootstrap_interval()[0] > 0

    def is_equivalent(self, margin: float) -> bool:
        """Apply two one-sided tests, each at level `ALPHA`."""
        low, high = self.compute_t_interval(ALPHA)
        return -margin < low and high < margin

    def classify(self, margin: float) -> str:
        """Return `equivalent`, `higher`, `lower` or `unclear`."""
        if self.is_equivalent(margin):
            return "equivalent"
        low, high = self.compute_t_interval()
        if low > 0:
            return "higher"
        return "lower" if high < 0 else "unclear"


def compute_effects(cells: Cells) -> list[Effect]:
    """Compare each finished cell with each finished control that its rows list."""
    effects = []
    for treatment, rows in cells.items():
        controls = dict.fromkeys(tuple(entry) for row in rows.values() for entry in row["controls"])
        for comparison, *fields in controls:
            control = ExperimentKey(treatment.data, *fields)
            seeds = sorted(rows.keys() & cells.get(control, {}).keys())
            if not seeds or (comparison == "depth" and get_first_row(cells, control)["num_layers"] > 1):
                continue
            pairs = [(rows[seed], cells[control][seed]) for seed in seeds]
            differences = tuple(row[row["metric"]] - control_row[row["metric"]] for row, control_row in pairs)
            effects.append(Effect(comparison, treatment, control, differences, _compute_block_differences(pairs)))
    return effects


def compute_time_ratio(cells: Cells, effect: Effect) -> float:
    """Divide the control's training time by the treatment's, over seeds run on equal hardware. NaN if there is none."""
    control_seconds = treatment_seconds = 0.0
    for seed, row in cells[effect.treatment].items():
        control_row = cells[effect.control].get(seed)
        if control_row and control_row.get("hardware") == row.get("hardware"):
            control_seconds += control_row["train_seconds"]
            treatment_seconds += row["train_seconds"]
    return control_seconds / (treatment_seconds or np.nan)


def _compute_block_differences(pairs: list[tuple[Row, Row]]) -> tuple[float, ...]:
    """Return an empty tuple unless every run has block scores, on one test split."""
    rows = [row for pair in pairs for row in pair]
    if not all(row.get("block_scores") for row in rows) or len({row["fingerprint"] for row in rows}) > 1:
        return ()
    differences = [np.subtract(row["block_scores"], control_row["block_scores"]) for row, control_row in pairs]
    return tuple(np.mean(differences, 0))
