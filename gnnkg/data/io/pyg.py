"""PyG's `Data` and `HeteroData`: one graph, one per split, or the output of `RandomLinkSplit`."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gnnkg.data.dataset import SPLITS
from gnnkg.data.io.graphs import DEFAULT_RELATION
from gnnkg.data.io.records import convert_arrow_table
from gnnkg.data.io.table import StringTable
from gnnkg.data.rows import isin_rows
from gnnkg.errors import InputError

MASK_KEYS = {"train": "train_mask", "valid": "val_mask", "test": "test_mask"}
EdgeType = tuple[str, str, str] | None  # None in a homogeneous graph
_STRUCTURE_KEY = re.compile(r"num_nodes|((train|valid|test)_)?edge_(index|type)|edge_label")


class Edges(NamedTuple):
    """`[num_edges, 2]` node pairs, with `[num_edges]` relation ids and `edge_label` values if the graph has them."""

    pairs: np.ndarray
    types: np.ndarray | None = None
    labels: np.ndarray | None = None

    def select(self, mask: np.ndarray) -> Edges:
        return Edges(*(None if array is None else array[mask] for array in self))  # type: ignore[arg-type]


def read_pyg_splits(data: Any) -> dict[str, StringTable]:
    """Convert a graph, or a sequence of three, to a table per split. A node of a `HeteroData` is named `type:index`."""
    graphs = list(data) if isinstance(data, Sequence) else [data]
    if isinstance(data, Sequence) and len(data) != 3:
        raise InputError(f"Pass one PyG graph, or three for train, valid and test, got {len(data)}.")
    stores = [_get_edge_stores(graph) for graph in graphs]
    edges: dict[EdgeType, dict[str, Edges]] = {}
    if len(graphs) == 1:
        edges = {edge_type: _read_masked_edges(store) for edge_type, store in stores[0].items()}
    elif any(map(_find_label_key, stores[-1].values())):
        edges = {edge_type: _read_link_split(*(by_type[edge_type] for by_type in stores)) for edge_type in stores[0]}
    else:
        for split, by_type in zip(SPLITS, stores):
            for edge_type, store in by_type.items():
                edges.setdefault(edge_type, {})[split] = _read_edges(store)
    edges = {edge_type: splits for edge_type, splits in edges.items() if not _is_reverse_copy(edge_type, edges)}

    labels = [part.labels for splits in edges.values() for part in splits.values() if part.labels is not None]
    has_labels = any((values != 1).any() for values in labels)
    parts: dict[str, list[pa.Table]] = {}
    for edge_type, splits in edges.items():
        for split, part in splits.items():
            columns = _make_columns(part, edge_type, list(edges))
            if has_labels:
                columns["edge_label"] = np.ones(len(part.pairs)) if part.labels is None else part.labels.astype(float)
            parts.setdefault(split, []).append(pa.table(columns))
    tables = {split: convert_arrow_table("the PyG graph", pa.concat_tables(parts[split])) for split in parts}
    return tables | {"train": dataclasses.replace(tables["train"], unused=_list_unused_attributes(graphs[0]))}


def _get_edge_stores(graph: Any) -> dict[EdgeType, Any]:
    stores = {store._key: store for store in graph.edge_stores if "edge_index" in store}
    if not stores:
        raise InputError("The PyG graph has no edge_index.")
    return stores


def _to_numpy(tensor: Any) -> Any:
    return None if tensor is None else tensor.detach().cpu().numpy()


def _get_pairs(store: Any, key: str = "edge_index") -> np.ndarray:
    return _to_numpy(store[key]).T


def _is_reverse_copy(edge_type: EdgeType, edges: dict[EdgeType, dict[str, Edges]]) -> bool:
    """Return whether `ToUndirected` added this edge type. Such edges are redundant, as models add inverses."""
    if edge_type is None or not edge_type[1].startswith("rev_"):
        return False
    forward_type = edge_type[2], edge_type[1].removeprefix("rev_"), edge_type[0]
    if forward_type not in edges:
        return False
    pairs, forward_pairs = (
        np.vstack([part.pairs for part in edges[key].values()]) for key in (edge_type, forward_type)
    )
    return bool(isin_rows(pairs[:, ::-1], forward_pairs).all())


def _make_columns(edges: Edges, edge_type: EdgeType, all_edge_types: list[Any]) -> dict[str, np.ndarray]:
    heads, tails = edges.pairs.T
    if edge_type is None:
        relations = np.full(len(heads), DEFAULT_RELATION) if edges.types is None else edges.types
        return {"head": heads, "relation": relations, "tail": tails}
    head_type, name, tail_type = edge_type
    is_name_shared = sum(other[1] == name for other in all_edge_types) > 1
    return {
        "head": f"{head_type}:" + heads.astype(str),
        "relation": np.full(len(heads), ":".join(edge_type) if is_name_shared else name),
        "tail": f"{tail_type}:" + tails.astype(str),
        "head_type": np.full(len(heads), head_type),
        "tail_type": np.full(len(heads), tail_type),
    }


def _list_unused_attributes(graph: Any) -> list[str]:
    unused = []
    for store in graph.stores:
        label_key = (_find_label_key(store) or "").removeprefix("pos_")
        used_keys = {f"{prefix}{label_key}{suffix}" for prefix in ("", "pos_", "neg_") for suffix in ("", "_index")}
        if "edge_index" in store:
            used_keys |= {MASK_KEYS[split] for split in _get_edge_masks(store)}
        owner = "" if store._key is None else f" of {store._key!r}"
        unused += [
            f"attribute {key}{owner}" for key in store if key not in used_keys and not _STRUCTURE_KEY.fullmatch(key)
        ]
    return unused


def _read_edges(store: Any) -> Edges:
    if _find_label_key(store):
        raise InputError("This graph is one part of a RandomLinkSplit. Pass all three: (train, val, test).")
    pairs = _get_pairs(store)
    types = _to_numpy(store.get("edge_type"))
    labels = _to_numpy(store.get("edge_label"))
    if labels is not None and labels.size != len(pairs):
        raise InputError(f"edge_label must have one value for each of the {len(pairs):,} edges, got {labels.shape}.")
    if labels is None or np.array_equal(labels, types):  # as prepared for RandomLinkSplit
        return Edges(pairs, types)
    return Edges(pairs, types, labels.ravel())


def _get_edge_masks(store: Any) -> dict[str, np.ndarray]:
    edge_count = store.edge_index.size(1)
    return {
        split: _to_numpy(store[key]) != 0
        for split, key in MASK_KEYS.items()
        if key in store and len(store[key]) == edge_count
    }


def _read_masked_edges(store: Any) -> dict[str, Edges]:
    edges = _read_edges(store)
    if edges.types is None and store._key is None:
        raise InputError("A PyG Data needs edge_index and edge_type.")
    if masks := _get_edge_masks(store):
        masks = {"train": ~np.any(list(masks.values()), 0)} | masks
        return {split: edges.select(mask) for split, mask in masks.items()}
    if "train_edge_index" in store:  # RelLinkPredDataset, whose edge_index also has the inverse edges
        splits = [split for split in SPLITS if f"{split}_edge_index" in store]
        return {
            split: Edges(_get_pairs(store, f"{split}_edge_index"), _to_numpy(store[f"{split}_edge_type"]))
            for split in splits
        }
    return {"train": edges}


def _find_label_key(store: Any) -> str | None:
    """Return the attribute in which `RandomLinkSplit` stored the labels of its supervision edges, if it did."""
    return next((key for key in store if f"{key}_index" in store and not key.startswith("neg_")), None)


def _read_link_split(train: Any, valid: Any, test: Any) -> dict[str, Edges]:
    """Read one edge type. The validation graph has all training edges, and the test graph the validation edges too."""
    key = _find_label_key(test)
    if key is None:  # an edge type that was not split
        return {"train": _read_edges(train)}
    positives = _select_positive_edges(train, valid, test, key)
    train_pairs = _get_pairs(valid)
    has_all_train_labels = len(positives["train"].pairs) == len(train_pairs)
    typed_positives = {split: Edges(edges.pairs, edges.labels) for split, edges in positives.items()}
    has_integer_labels = not test[key].is_floating_point()

    if train._key is None and (key == "edge_type" or ("edge_type" not in train and re.search("type|rel", key))):
        if has_integer_labels and has_all_train_labels:  # the labels have replaced each graph's relation ids
            return typed_positives
        if has_integer_labels:
            raise _make_lost_relations_error()
    elif train._key is None and "edge_type" in train:
        train_edges = Edges(train_pairs, _to_numpy(valid.edge_type))
        test_graph = np.column_stack([_get_pairs(test), _to_numpy(test.edge_type)])
        labeled = np.vstack([np.c_[positives[split].pairs, positives[split].labels] for split in ("train", "valid")])
        if has_integer_labels and isin_rows(labeled, test_graph).all():
            return typed_positives | {"train": train_edges}
        if len(test.edge_type.unique()) > 1:
            raise _make_lost_relations_error()
        positives = {
            split: edges._replace(types=np.full(len(edges.pairs), test_graph[0, 2]))
            for split, edges in positives.items()
        }

    if has_all_train_labels:
        return positives
    if any((np.asarray(edges.labels) <= 0).any() for edges in positives.values()):
        raise InputError(
            f"{key} is 0 or less on some edges, which may mark them as false, and RandomLinkSplit has dropped it from "
            f"others. Before splitting, remove those edges, or delete {key}."
        )
    train_types = None if positives["train"].types is None else _to_numpy(valid.edge_type)
    return positives | {"train": Edges(train_pairs, train_types)}


def _select_positive_edges(train: Any, valid: Any, test: Any, key: str) -> dict[str, Edges]:
    """Return each split's supervision edges without the sampled negatives, and with their original labels.

    `RandomLinkSplit` appends negatives with the label 0, and then adds 1 to the integer labels of that split.
    """
    positives: dict[str, Edges] = {}
    negative_counts: dict[str, int] = {}
    for split, store, superset in ("train", train, valid), ("valid", valid, test), ("test", test, None):
        pairs = _get_pairs(store, f"{key}_index")
        labels = _to_numpy(store[key])
        if labels.size != len(pairs):
            raise InputError(f"{key} must have one value for each of the {len(pairs):,} edges, got {labels.shape}.")
        labels = labels.ravel()
        if key.startswith("pos_"):
            is_positive = np.ones(len(pairs), bool)
        elif superset is not None:
            is_positive = isin_rows(pairs, _get_pairs(superset))
        else:
            # No graph has the test edges. Negatives are a suffix of zeros, in the ratio that validation has.
            is_positive = labels != 0
            positive_count = int(is_positive.sum())
            is_suffix = positive_count > 0 and is_positive[:positive_count].all()
            fits_ratio = (len(labels) - positive_count) * len(positives["valid"].pairs) < positive_count
            is_positive |= not (is_suffix and (negative_counts["valid"] or fits_ratio))
        negative_counts[split] = int((~is_positive).sum())
        has_negatives = negative_counts[split] or key.replace("pos_", "neg_", 1) in set(store) - {key}
        if has_negatives and labels.dtype.kind == "i":
            labels = labels - 1
        positives[split] = Edges(pairs, None, labels).select(is_positive)
    return positives


def _make_lost_relations_error() -> InputError:
    return InputError(
        "RandomLinkSplit has dropped the relations of some edges. "
        "Before splitting, set data.edge_label = data.edge_type, and use the default key."
    )
