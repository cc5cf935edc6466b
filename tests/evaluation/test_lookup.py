"""The lookups that filter known answers, against brute force."""

import numpy as np
import pytest
import torch

from gnnkg.data.dataset import PADDING_INDEX, RELATION
from gnnkg.data.known_answers import KnownAnswers
from gnnkg.indexing import lookup_sorted


@pytest.mark.parametrize("convert", [np.asarray, torch.as_tensor])
@pytest.mark.parametrize("num_keys", [0, 1, 2, 7, 40])
def test_lookup_sorted_equals_linear_search(convert, num_keys):
    rng = np.random.default_rng(num_keys)
    for _ in range(20):
        sorted_keys = np.sort(rng.integers(-10, 10, num_keys))
        keys = rng.permutation(np.arange(-12, 12)).reshape(4, 6).T
        index, is_present = lookup_sorted(convert(sorted_keys), convert(keys))
        assert index.shape == is_present.shape == keys.shape
        for key, key_index, is_key_present in zip(*(array.flatten().tolist() for array in (keys, index, is_present))):
            assert is_key_present is (key in sorted_keys.tolist())
            assert 0 <= key_index < max(num_keys, 1)
            if is_key_present:
                assert key_index == sorted_keys.tolist().index(key)


def make_random_facts(rng, num_facts, max_arity):
    facts = rng.integers(4, size=(num_facts, 1 + max_arity))
    arities = rng.integers(2, max_arity + 1, num_facts)
    facts[np.arange(1 + max_arity) > arities[:, None]] = PADDING_INDEX
    return facts


@pytest.mark.parametrize("max_arity", [2, 4])
@pytest.mark.parametrize("num_facts", [0, 1, 150])
@pytest.mark.parametrize("num_queries", [0, 1, 30])
def test_known_answers_equal_linear_search(max_arity, num_facts, num_queries):
    rng = np.random.default_rng(0)
    for position in list(range(1 + max_arity)) * 3:
        facts = make_random_facts(rng, num_facts, max_arity)
        queries = make_random_facts(rng, num_queries, max_arity)
        expected = [
            (index, fact[position])
            for index, query in enumerate(queries.tolist())
            for fact in facts.tolist()
            if fact[position] != PADDING_INDEX
            and fact[:position] == query[:position]
            and fact[position + 1 :] == query[position + 1 :]
        ]
        query_index, answers = KnownAnswers(facts).find(queries, position)
        assert sorted(zip(query_index, answers)) == sorted(expected)
        assert query_index.tolist() == sorted(query_index)


@pytest.mark.parametrize("first, last", [(0, 0), (1, 2), (3, 9), (7, 9)])
def test_select_relations_includes_both_bounds(first, last):
    facts = make_random_facts(np.random.default_rng(0), 50, 2)
    expected = [fact for fact in facts.tolist() if first <= fact[RELATION] <= last]
    assert sorted(KnownAnswers(facts).select_relations(first, last).tolist()) == sorted(expected)
