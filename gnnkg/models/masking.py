"""Which training triples an inductive model masks together, so that training queries resemble missing triples."""

from functools import cached_property

import numpy as np
from scipy.special import bdtr

from gnnkg.data.dataset import ENTITIES, RELATION
from gnnkg.data.leakage import find_leaked_triples, group_inverse_triples
from gnnkg.graph.graph import Graph
from gnnkg.graph.linked_pairs import compute_odds_ratio, count_edges_between
from gnnkg.training.context import ModelContext

RARE_ODDS_RATIO = 0.5  # below this, a property counts as rare among validation triples
SIGNIFICANCE_LEVEL = 1e-4  # low, because triples that link the same entities are not independent
ONE_DIRECTION_PROBABILITY = 0.5  # that a triple is masked without the rest of its group


class MaskingPolicy:
    """Statistics that compare the validation triples with the training triples.

    A generated split holds a triple out together with its inverse, but a real graph also lacks single directions. A
    model that is trained only like the split learns that an inverse edge rules a candidate out.

    Args:
        mask_one_direction: Whether some triples are masked without their group. If so, linked triples count as rare
            only if a binomial test says so too.
    """

    def __init__(self, context: ModelContext, mask_one_direction: bool) -> None:
        self.context = context
        self.data = context.data
        self.mask_one_direction = mask_one_direction

    @cached_property
    def mask_groups(self) -> np.ndarray:
        """Each training triple's group: with its inverses if held-out triples are grouped so, and otherwise alone."""
        train = self.data.train
        valid = self.data.valid
        groups = group_inverse_triples(train)
        has_inverse = _has_group_peer(groups)[self._is_validated]
        if not len(has_inverse):
            return groups
        is_leaked = compute_odds_ratio(find_leaked_triples(valid, train), has_inverse) >= RARE_ODDS_RATIO
        # Some benchmarks hold out no linked triple, and almost none that has an inverse. Neither is then masked.
        is_held_out_with_inverse = (
            has_inverse.mean() > 0.5
            or compute_odds_ratio(_has_group_peer(group_inverse_triples(valid)), has_inverse) >= RARE_ODDS_RATIO
            or self._is_linked_deficit_insignificant(self._find_linked_triples(groups))
        )
        return groups if is_held_out_with_inverse and not is_leaked else np.arange(len(train))

    @cached_property
    def is_grouped(self) -> np.ndarray:
        """For each training triple, whether its group has another member."""
        return _has_group_peer(self.mask_groups)

    @cached_property
    def splits_groups(self) -> bool:
        """Whether any triple is masked without the rest of its group, with `ONE_DIRECTION_PROBABILITY`."""
        return self.mask_one_direction and bool(self.is_grouped.any())

    @cached_property
    def is_undirected(self) -> np.ndarray:
        """For each relation, whether most of its triples are grouped with an inverse."""
        relation = self.data.train[:, RELATION]
        grouped_counts = np.bincount(relation, self.is_grouped, self.data.num_relations)
        return 2 * grouped_counts > np.bincount(relation, minlength=self.data.num_relations)

    @cached_property
    def is_linked(self) -> np.ndarray:
        """For each training triple, whether an edge outside its group links its head and tail."""
        return self._find_linked_triples(self.mask_groups)

    @cached_property
    def linked_odds_ratio(self) -> float:
        """The odds of being linked among validation triples over those among training triples if rare; otherwise 1."""
        if not len(self.data.valid) or self._is_linked_deficit_insignificant(self.is_linked):
            return 1.0
        ratio = compute_odds_ratio(self._is_valid_linked, self.is_linked)
        return ratio if ratio < RARE_ODDS_RATIO else 1.0

    @cached_property
    def _is_validated(self) -> np.ndarray:
        """For each training triple, whether the validation split has its relation."""
        return np.isin(self.data.train[:, RELATION], self.data.valid[:, RELATION])

    @cached_property
    def _is_valid_linked(self) -> np.ndarray:
        return self._count_links(self.context.get_split_graph("valid"), self.data.valid) > 0

    def _find_linked_triples(self, groups: np.ndarray) -> np.ndarray:
        return self._count_links(self.context.graph, self.data.train) > np.bincount(groups)[groups]

    def _count_links(self, graph: Graph, triples: np.ndarray) -> np.ndarray:
        return count_edges_between(graph, *self.context.to_tensor(triples[:, ENTITIES].T)).cpu().numpy()

    def _is_linked_deficit_insignificant(self, is_linked: np.ndarray) -> bool:
        """Return whether sampling at the training rate of `is_linked` could give so few linked validation triples."""
        if not self.mask_one_direction:
            return False
        rate = is_linked[self._is_validated].sum() / max(1, self._is_validated.sum())
        return bool(bdtr(self._is_valid_linked.sum(), len(self.data.valid), rate) >= SIGNIFICANCE_LEVEL)


def _has_group_peer(groups: np.ndarray) -> np.ndarray:
    return np.bincount(groups)[groups] > 1
