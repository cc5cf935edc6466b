"""Disjoint train, validation and test splits, drawn at random or by time."""

import dataclasses
import itertools
from typing import Any

import numpy as np

from gnnkg.data.dataset import ENTITIES, FUTURE, HELD_OUT_SPLITS, PADDING_INDEX, RELATION, SPLITS
from gnnkg.data.leakage import group_inverse_triples
from gnnkg.data.rows import encode_rows, get_unique_rows, isin_rows
from gnnkg.errors import InputError

MAX_HELD_OUT = 20_000  # per split: estimates MRR to about 0.002, and is fast to rank on any graph
UNASSIGNED = -1  # in place of an index in SPLITS
TRAIN_INDEX = SPLITS.index("train")
Splits = dict[str, np.ndarray]


@dataclasses.dataclass
class Splitter:
    """Generates the splits that the input does not provide.

    Attributes:
        fractions: The fraction of triples in each held-out split. None trains on all triples.
        max_size: The maximum number of triples in a generated split.
        targets: The ids of the relations that may be held out.
        generated_splits: The held-out splits that `complete_splits` drew at random.
    """

    fractions: dict[str, float] | None
    max_size: int | None
    seed: int
    targets: list[int] | None
    generated_splits: tuple[str, ...] = ()
    notes: list[str] = dataclasses.field(default_factory=list)

    def complete_splits(self, provided_splits: Splits, parent_splits: Splits) -> tuple[Splits, dict[str, Any]]:
        """Return the train, valid and test splits, and an audit of the changes to `provided_splits`.

        Args:
            parent_splits: The splits of the run that is being continued. Its triples are kept, and its training
                triples are never held out. By induction, this holds for all of its ancestors too.
        """
        splits = {split: get_unique_rows(provided_splits.get(split, provided_splits["train"][:0])) for split in SPLITS}
        duplicate_count = _count_triples(provided_splits) - _count_triples(splits)
        leaked_count = _remove_overlap(splits)
        self._add_note(duplicate_count, "duplicate triples were counted once.")
        self._add_note(leaked_count, "triples occurred in two splits, and were kept only in the later one.")

        is_missing = {"valid": not len(splits["valid"]), "test": len(provided_splits) == 1}
        fractions = {split: value for split, value in (self.fractions or {}).items() if value and is_missing[split]}
        if sum(fractions.values()) >= 1:
            raise InputError(f"valid_share + test_share must be < 1, got {' + '.join(map(str, fractions.values()))}.")
        self.generated_splits = tuple(fractions)

        self._add_parent_triples(splits, parent_splits)
        for split in HELD_OUT_SPLITS:
            is_trained = isin_rows(splits[split], parent_splits["train"])
            if self.fractions:
                self._add_note(is_trained.sum(), f"{split} triples moved to training: the parent run trained on them.")
            _move_to_train(splits, split, is_trained | (self.fractions is None))
        if fractions:
            self._draw_splits(splits, fractions, parent_splits)
        splits |= {split: splits[split][self._get_target_mask(splits[split])] for split in HELD_OUT_SPLITS}
        return splits, {"duplicates": duplicate_count, "leaked": leaked_count, "notes": self.notes}

    def split_by_time(self, triples: np.ndarray, time_index: np.ndarray, timestamps: list[str]) -> Splits:
        """Hold out the latest triples for testing, and those before for validation. No timestamp spans two splits.

        Context triples from the held-out periods are returned under the key `FUTURE`. A triple dates from the first
        occurrence of itself, or of its inverse or duplicate.

        Args:
            time_index: `[num_triples]` indices in `timestamps`, which are ascending.
        """
        if self.fractions is None:
            return {"train": triples}
        _, first_rows, unique_index = np.unique(encode_rows(triples), return_index=True, return_inverse=True)
        triples = triples[first_rows]
        groups = group_inverse_triples(triples)
        group_time_index = np.full(len(triples), len(timestamps))
        np.minimum.at(group_time_index, groups[unique_index], time_index)
        time_index = group_time_index[groups]

        is_target = self._get_target_mask(triples)
        times, counts = np.unique(time_index[is_target], return_counts=True)
        held_out_splits = [split for split in reversed(HELD_OUT_SPLITS) if self.fractions[split]]
        if len(times) <= len(held_out_splits):
            raise InputError(f"split_by needs {len(held_out_splits) + 1} distinct timestamps, got {len(times)}.")
        suffix_counts = counts[::-1].cumsum()[::-1]
        splits = {}
        stop = len(times)
        held_out_count = 0
        for min_start, split in zip(range(len(held_out_splits), 0, -1), held_out_splits):
            held_out_count += get_held_out_size(int(is_target.sum()), self.fractions[split], self.max_size)
            start = min_start + int(np.abs(suffix_counts[min_start:stop] - held_out_count).argmin())
            splits[split] = triples[np.isin(time_index, times[start:stop])]
            period = f"{timestamps[times[start]]} to {timestamps[times[stop - 1]]}"
            self._add_note(int(counts[start:stop].sum()), f"{split} triples: {period}.")
            stop = start
            held_out_count = suffix_counts[start]

        splits["train"] = triples[time_index < np.append(times, len(timestamps))[stop]]
        splits[FUTURE] = triples[~is_target & ~isin_rows(triples, splits["train"])]
        self._add_note(len(splits[FUTURE]), "context triples are from the held-out periods, so only suggest uses them.")
        is_unseen = ~np.isin(triples[:, ENTITIES], np.append(splits["train"][:, ENTITIES], PADDING_INDEX)).all(1)
        self._add_note((is_unseen & is_target).sum(), "held-out triples have an entity with no earlier triple.")
        self.fractions = dict.fromkeys(HELD_OUT_SPLITS, 0.0)
        return splits

    def _add_note(self, count: int, text: str) -> None:
        if count:
            self.notes.append(f"{count:,} {text}")

    def _get_target_mask(self, triples: np.ndarray) -> np.ndarray:
        return np.ones(len(triples), bool) if self.targets is None else np.isin(triples[:, RELATION], self.targets)

    def _add_parent_triples(self, splits: Splits, parent_splits: Splits) -> None:
        if not len(parent_splits["train"]):
            return
        all_triples = np.concatenate(list(splits.values()))
        missing = {split: triples[~isin_rows(triples, all_triples)] for split, triples in parent_splits.items()}
        for split, triples in missing.items():
            destination = "train" if split in self.generated_splits else split
            if len(triples):
                splits[destination] = get_unique_rows(np.vstack([splits[destination], triples]))
        self._add_note(_count_triples(missing), "triples of the parent run that this data lacks were kept.")

    def _draw_splits(self, splits: Splits, fractions: dict[str, float], parent_splits: Splits) -> None:
        triples = splits["train"]
        groups = group_inverse_triples(triples)
        is_target = self._get_target_mask(triples)
        target_count = int(is_target.sum())
        sizes = {split: get_held_out_size(target_count, value, self.max_size) for split, value in fractions.items()}

        split_index = np.full(len(triples), UNASSIGNED, np.int8)
        if len(parent_splits["train"]):
            for split in ("train", *reversed(sizes)):
                in_parent_split = isin_rows(triples, parent_splits[split]) & (is_target | (split == "train"))
                is_inherited = _expand_to_groups(in_parent_split, groups) & (split_index == UNASSIGNED)
                split_index[is_inherited] = SPLITS.index(split)

        pool = np.flatnonzero(split_index <= TRAIN_INDEX)
        remaining_sizes = [
            max(0, size - (is_target & (split_index == SPLITS.index(split))).sum()) for split, size in sizes.items()
        ]
        is_eligible = (is_target & (split_index == UNASSIGNED))[pool]
        selections = select_held_out_rows(triples[pool], remaining_sizes, self.seed, is_eligible, groups[pool])
        for split, rows in zip(sizes, selections):
            split_index[pool[rows]] = SPLITS.index(split)

        is_held_out = split_index > TRAIN_INDEX
        splits["train"] = triples[~is_held_out]
        splits |= {split: triples[split_index == SPLITS.index(split)] for split in sizes}
        self._add_note((is_held_out & ~is_target).sum(), "context triples were dropped, as they leak held-out triples.")
        held_out_count = (is_held_out & is_target).sum()
        if held_out_count < sum(sizes.values()):
            self.notes.append(
                f"Only {held_out_count:,} triples could be held out, not {sum(sizes.values()):,}, "
                "as every entity must occur in training."
            )


def _count_triples(splits: Splits) -> int:
    return sum(map(len, splits.values()))


def _move_to_train(splits: Splits, split: str, mask: np.ndarray) -> None:
    if mask.any():
        splits["train"] = get_unique_rows(np.vstack([splits["train"], splits[split][mask]]))
        splits[split] = splits[split][~mask]


def _remove_overlap(splits: Splits) -> int:
    """Keep each triple only in the last split that has it, and return the number of removed triples."""
    original_count = _count_triples(splits)
    for next_index, split in enumerate(SPLITS[:-1], 1):
        later_triples = np.concatenate([splits[name] for name in SPLITS[next_index:]])
        if len(later_triples):
            splits[split] = splits[split][~isin_rows(splits[split], later_triples)]
    return original_count - _count_triples(splits)


def _expand_to_groups(mask: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Extend a `[num_triples]` mask to every group in which it selects a triple."""
    group_mask = np.zeros(int(groups.max(initial=0)) + 1, bool)
    group_mask[groups[mask]] = True
    return group_mask[groups]


def get_held_out_size(triple_count: int, fraction: float, max_size: int | None) -> int:
    return min(max(1, round(triple_count * fraction)), max_size or triple_count) if fraction else 0


def select_held_out_rows(
    triples: np.ndarray, sizes: list[int], seed: int, is_eligible: np.ndarray, groups: np.ndarray
) -> list[np.ndarray]:
    """Draw the row indices of one split per entry of `sizes`. Splits shrink if too few triples can be held out.

    A group is held out as a whole. In a random order, the first group that contains an entity or a relation stays in
    training, so training contains them all.

    Args:
        sizes: The number of eligible triples in each split.
        is_eligible, groups: `[num_triples]`.
    """
    is_movable = _expand_to_groups(is_eligible, groups)
    order = np.random.RandomState(seed).permutation(len(triples))
    order = np.concatenate([order[~is_movable[order]], order[is_movable[order]]])
    if np.count_nonzero(np.bincount(groups)) < len(groups):
        # A group takes the position of one of its triples, so its size does not bias the draw.
        group_position = np.empty(int(groups.max()) + 1, np.int64)
        group_position[groups] = order.argsort()
        order = group_position[groups].argsort(kind="stable")

    is_required = np.zeros(len(triples), bool)
    for ids in triples[order, RELATION, None], triples[order, ENTITIES]:
        first_position = np.full(int(ids.max(initial=0)) + 2, len(triples))
        for column in ids.T:
            np.minimum.at(first_position, column, np.arange(len(triples)))
        first_position[PADDING_INDEX] = len(triples)
        is_required[order[first_position[first_position < len(triples)]]] = True

    # Drawing from the end of the order is unbiased, except for the required triples.
    candidates = order[(is_movable & ~_expand_to_groups(is_required, groups))[order]][::-1]
    cumulative_counts = np.concatenate([[0], is_eligible[candidates].cumsum()])
    scale = min(1, cumulative_counts[-1] / max(1, sum(sizes)))
    cumulative_sizes = np.ceil(np.cumsum([0, *sizes]) * scale - 1e-9)
    group_starts = np.flatnonzero(np.diff(groups[candidates], prepend=-1, append=-2))
    boundaries = group_starts[np.searchsorted(cumulative_counts[group_starts], cumulative_sizes)]
    return [np.sort(candidates[start:stop]) for start, stop in itertools.pairwise(boundaries)]
