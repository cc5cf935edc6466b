"""The reader for entity alignment: two attributed graphs, and the known links between them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import unquote

import numpy as np

from gnnkg.config.schema import Fraction, NonNegativeInt, PositiveInt
from gnnkg.data.dataset import SPLITS, AlignmentDataset
from gnnkg.data.io.alignment import SIDES, AttributedGraph, find_alignment_inputs, read_attributed_graph
from gnnkg.data.io.links import Link, read_links
from gnnkg.data.io.row_filter import Condition
from gnnkg.data.rows import get_unique_rows
from gnnkg.datasets import catalog
from gnnkg.errors import InputError

BENCHMARK_SEED_FRACTION = 0.3
DEFAULT_SEED_FRACTION = 0.8


def read_alignment(
    data: Any,
    seed_share: Fraction | None = None,
    valid_share: Fraction = 0.2,
    fold: PositiveInt = 1,
    use_names: bool = False,
    columns: Sequence[str] | None = None,
    encoding: str = "utf-8",
    split_seed: NonNegativeInt = 0,
    train_on_all: bool = False,
    where: Sequence[str] = (),
) -> AlignmentDataset:
    """Read two graphs and split their links. The left graph's entities come first, and names may repeat.

    Args:
        data: A dataset name; a directory or zip archive whose files are named by role; or a dict of paths or objects
            with the keys `left`, `right` and `links`, and optionally `left_attributes` and `right_attributes`.
        seed_share: The fraction of links that is not tested. The default is the provided split; without one, 0.3 for
            a named benchmark and 0.8 for other data.
        valid_share: The fraction of those seed links used for validation, if the data has no validation links.
        fold: Which of OpenEA's five folds to read.
        use_names: Add each entity's name as an attribute.
        columns: The head, relation and tail columns of the two graphs.
        encoding: The encoding of text files.
        split_seed: The seed of the random split of the links.
        train_on_all: Test no links. Some are still used for validation, which selects the thresholds.
        where: Conditions that select the rows of the two graphs.
    """
    inputs = find_alignment_inputs(data, fold)
    rng = np.random.RandomState(split_seed)
    conditions = [Condition.parse(text) for text in where]
    left, right = (read_attributed_graph(inputs, side, columns, conditions, encoding) for side in SIDES)
    vocabularies: dict[str, list[str]] = {"entities": [], "graph_relations": [], "attribute_types": [], "values": []}
    entity_ids, triples, attributes = zip(
        *(_index_graph(graph, vocabularies, use_names, rng) for graph in (left, right))
    )

    links = {role: read_links(inputs[role], entity_ids, encoding) for role in ("links", *SPLITS) if role in inputs}
    if train_on_all:
        seed_share = 1.0
    elif seed_share is None and "train" not in links:
        is_benchmark = isinstance(data, str) and catalog.has_dataset(data)
        seed_share = BENCHMARK_SEED_FRACTION if is_benchmark else DEFAULT_SEED_FRACTION
    train, valid, test = _split_links(links, vocabularies["entities"], seed_share, valid_share, rng)

    audit: dict[str, Any] = {"unused": left.unused + right.unused}
    if left.triples:
        head, relation, tail = left.triples[0]
        audit["first_fact"] = [relation, head, tail]
    return AlignmentDataset(
        vocabularies["entities"],
        ["sameAs"],
        train,
        valid,
        test,
        labels={} if entity_ids[0].keys() & entity_ids[1].keys() else left.labels | right.labels,
        audit=audit,
        left_size=len(entity_ids[0]),
        graph_triples=np.vstack(triples),
        attributes=np.vstack(attributes),
        graph_relations=vocabularies["graph_relations"],
        attribute_types=vocabularies["attribute_types"],
        values=vocabularies["values"],
    )


def _index_graph(
    graph: AttributedGraph, vocabularies: dict[str, list[str]], use_names: bool, rng: np.random.RandomState
) -> tuple[dict[str, int], np.ndarray, np.ndarray]:
    """Append a graph's names to `vocabularies`, and return its entity ids by name, its triples and its attributes."""
    names = {name for head, _, tail in graph.triples for name in (head, tail)}
    sorted_names = sorted(names | {name for name, _, _ in graph.attributes})
    # Shuffled, so that the order of names never breaks a tie.
    entity_ids = _extend_vocabulary(vocabularies["entities"], _shuffle(sorted_names, rng))

    attributes = list(graph.attributes)
    if use_names:
        named_entities = [name for name in sorted_names if not name.startswith("_:")]
        attributes += [(name, "name", _get_local_name(graph.labels.get(name, name))) for name in named_entities]
    attributes = [(name, key, text) for name, key, value in attributes if (text := _normalize_value(value))]

    relation_ids = _extend_vocabulary(vocabularies["graph_relations"], sorted({row[1] for row in graph.triples}))
    type_ids = _extend_vocabulary(vocabularies["attribute_types"], sorted({row[1] for row in attributes}))
    value_ids = _extend_vocabulary(vocabularies["values"], sorted({row[2] for row in attributes}))
    triples = [(relation_ids[relation], entity_ids[head], entity_ids[tail]) for head, relation, tail in graph.triples]
    attribute_rows = [(entity_ids[name], type_ids[key], value_ids[value]) for name, key, value in attributes]
    return entity_ids, _to_unique_array(triples), _to_unique_array(attribute_rows)


def _normalize_value(value: str) -> str:
    """Remove N-Triples quoting, tags and case. A value with no letter or digit becomes empty."""
    literal = re.fullmatch(r'"(.*)"(@[\w-]+|\^\^\S+)?', value, re.DOTALL)
    text = " ".join((literal[1] if literal else value).casefold().split())
    return text if any(map(str.isalnum, text)) else ""


def _get_local_name(name: str) -> str:
    return unquote(re.split(r"[/#]", name.rstrip("/#"))[-1] if "://" in name else name).replace("_", " ")


def _extend_vocabulary(vocabulary: list[str], names: Iterable[str]) -> dict[str, int]:
    """Append `names` and return their ids. A name that both graphs have gets two ids."""
    id_by_name = {name: index for index, name in enumerate(names, len(vocabulary))}
    vocabulary += id_by_name
    return id_by_name


def _shuffle[T](items: Sequence[T], rng: np.random.RandomState) -> list[T]:
    return [items[index] for index in rng.permutation(len(items))]


def _to_unique_array(rows: Sequence[tuple[int, ...]]) -> np.ndarray:
    return get_unique_rows(np.array(rows, np.int32).reshape(-1, 3))


def _require_one_to_one(links: Iterable[Link], entities: list[str]) -> None:
    first_links: dict[int, Link] = {}
    for link in links:
        for entity_id in link.pair:
            first_link = first_links.setdefault(entity_id, link)
            if first_link.pair != link.pair:
                raise InputError(
                    f"{link.location}: {entities[entity_id]!r} already has a partner ({first_link.location}). "
                    "Links must be one-to-one."
                )


def _split_links(
    links_by_role: dict[str, list[Link]],
    entities: list[str],
    seed_fraction: float | None,
    valid_fraction: float,
    rng: np.random.RandomState,
) -> list[np.ndarray]:
    """Return the train, valid and test links, as triples. Without `seed_fraction`, keep the provided split."""
    links = [link for role_links in links_by_role.values() for link in role_links]
    _require_one_to_one(links, entities)
    all_pairs = {link.pair for link in links}
    train, valid, test = ({link.pair for link in links_by_role.get(split, ())} for split in SPLITS)
    if seed_fraction is None:
        seeds = _shuffle(sorted(train - valid - test), rng)
        test = test or all_pairs - train - valid
    else:
        seeds = _shuffle(sorted(all_pairs), rng)[: max(1, round(seed_fraction * len(all_pairs)))]
        valid = set()
        test = all_pairs - set(seeds)
    valid = valid - test or set(seeds[: int(valid_fraction * len(seeds))])
    train = set(seeds) - valid
    if not train:
        raise InputError(f"No link is left to train on: all {len(all_pairs):,} are held out.")
    return [_to_unique_array([(0, *pair) for pair in pairs]) for pairs in (train, valid, test)]
