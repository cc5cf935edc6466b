"""The answers that a set of triples gives to a query."""

import numpy as np

from gnnkg.data.dataset import PADDING_INDEX, RELATION
from gnnkg.data.rows import encode_rows


class KnownAnswers:
    """An index of triples or n-ary facts, for filtered ranking and for hiding known answers.

    Args:
        triples: `[num_triples, 1 + arity]` ids, the relation first.
    """

    def __init__(self, triples: np.ndarray) -> None:
        self.triples = triples[triples[:, RELATION].argsort(kind="stable")]
        self._relations = np.ascontiguousarray(self.triples[:, RELATION])

    def select_relations(self, first: int, last: int) -> np.ndarray:
        """Return the triples whose relation id is from `first` to `last`, inclusive."""
        start, stop = np.searchsorted(self._relations, np.array([first, last + 1], self._relations.dtype))
        return self.triples[start:stop]

    def find(self, queries: np.ndarray, position: int) -> tuple[np.ndarray, np.ndarray]:
        """Find the known ids at `position` for `[num_queries, 1 + arity]` queries, whose own id there is ignored.

        Returns:
            The ascending query index and the answer id of each match, both `[num_matches]`.
        """
        triples = self.triples
        if position != RELATION and len(queries):
            triples = self.select_relations(queries[:, RELATION].min(), queries[:, RELATION].max())
        columns = [column for column in range(queries.shape[1]) if column != position]
        for column in reversed(columns):
            triples = triples[np.isin(triples[:, column], queries[:, column])]
        triples = triples[triples[:, position] != PADDING_INDEX]

        query_keys, keys = np.split(encode_rows(np.concatenate([queries, triples])[:, columns]), [len(queries)])
        order = keys.argsort()
        starts, stops = (np.searchsorted(keys[order], query_keys, side) for side in ("left", "right"))
        counts = stops - starts
        query_index = np.repeat(np.arange(len(queries)), counts)
        match_index = np.arange(counts.sum()) + (stops - counts.cumsum())[query_index]
        return query_index, triples[order[match_index], position]
