import numpy as np
import torch
from torch import Tensor, nn

from gnnkg.models.cotsae.views.base import GraphPair, View
from gnnkg.ops import Incidence, aggregate

MAX_NGRAM_LENGTH = 4
NUM_HOPS = 2


class NgramView(View):
    """An attribute view on fixed, hashed TF-IDF vectors of character n-grams, which match without seeds.

    It learns the attention to each attribute type, and to the attributes of neighbors by edge type.
    """

    def __init__(self, graphs: GraphPair, num_channels: int, attention: bool) -> None:
        super().__init__(graphs)
        entity, attribute_type, value = graphs.attributes.T
        target, source, edge_type, num_edge_types = graphs.get_edges()
        num_entities = graphs.num_entities
        num_attribute_types = int(attribute_type.max()) + 1
        value_counts = value.bincount(minlength=len(graphs.values)).cpu().numpy()
        self.value_features = torch.from_numpy(hash_ngrams(graphs.values, value_counts, num_channels)).to(entity.device)
        self.attribute_incidence = Incidence(
            (entity, value, attribute_type),
            (num_entities, len(graphs.values), num_attribute_types),
            _compute_group_norm(entity * num_attribute_types + attribute_type),
        )
        target_norm = _compute_group_norm(target * num_edge_types + edge_type)
        source_norm = _compute_group_norm(source * num_edge_types + edge_type)
        self.edge_incidence = Incidence(
            (target, source, edge_type), (num_entities, num_entities, num_edge_types), target_norm * source_norm.sqrt()
        )
        self.type_attention = nn.Parameter(torch.zeros(num_attribute_types), requires_grad=attention)
        self.hop_attention = nn.Parameter(torch.full((NUM_HOPS * num_edge_types,), -1.0))

    def forward(self, value_mask: Tensor | None = None) -> Tensor:
        x = x_root = self.encode_without_edges(value_mask)
        for type_weight in self.hop_attention.exp().view(NUM_HOPS, -1, 1):
            x = x_root + aggregate(self.edge_incidence, x, type_weight.expand(-1, x_root.shape[1]))
        return x

    def encode_without_edges(self, value_mask: Tensor | None = None) -> Tensor:
        features = self.value_features if value_mask is None else self.value_features * value_mask[:, None]
        type_weight = self.type_attention.exp()[:, None].expand(-1, features.shape[1])
        return aggregate(self.attribute_incidence, features, type_weight)

    def encode_masked(self, entities: Tensor, value_mask: Tensor) -> Tensor:
        """Encode `[batch_size]` entities, with each value scaled by its entry in the `[num_values]` mask."""
        return self(value_mask)[entities]


def _compute_group_norm(keys: Tensor) -> Tensor:
    """Return, for each key, the inverse square root of the number of its occurrences."""
    _, group, counts = keys.unique(return_inverse=True, return_counts=True)
    return counts.float().rsqrt()[group]


def hash_ngrams(texts: list[str], text_counts: np.ndarray, num_channels: int) -> np.ndarray:
    """Return `[num_texts, num_channels]` features. Each n-gram adds its IDF to a hashed channel, with a hashed sign."""
    padded = "".join(f" {text} " for text in texts)
    code_points = np.frombuffer(padded.encode("utf-32-le"), np.uint32).astype(np.uint64)
    text_of_character = np.repeat(np.arange(len(texts)), [len(text) + 2 for text in texts])
    features = np.zeros(len(texts) * num_channels, np.float32)
    ngram_counts = np.zeros(len(texts))
    total_count = text_counts.sum()
    hashes = code_points
    for length in range(2, MAX_NGRAM_LENGTH + 1):
        hashes = (hashes[:-1] * np.uint64(0x100000001B3) ^ code_points[length - 1 :]) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
        is_within_text = text_of_character[: len(hashes)] == text_of_character[length - 1 :]
        ngrams = hashes[is_within_text]
        text_index = text_of_character[: len(hashes)][is_within_text]
        ngram_index = np.unique(ngrams, return_inverse=True)[1]
        frequency = np.bincount(ngram_index, text_counts[text_index]).clip(min=1)
        idf = np.log1p(total_count / frequency)[ngram_index] / np.log1p(total_count)
        channel = (ngrams >> np.uint64(32)).astype(np.int64) % num_channels
        signed_idf = np.where(ngrams & np.uint64(1), idf, -idf).astype(np.float32)
        np.add.at(features, text_index * num_channels + channel, signed_idf)
        ngram_counts += np.bincount(text_index, minlength=len(texts))
    rows = features.reshape(-1, num_channels)
    rows /= np.sqrt(ngram_counts.clip(min=1), dtype=np.float32)[:, None]  # so that long values do not dominate
    return rows
