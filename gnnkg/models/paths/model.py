"""The `paths` model and its scorer."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gnnkg.config.ablations import parse_ablations
from gnnkg.config.schema import Fraction, PositiveFloat, PositiveInt, validate_arguments
from gnnkg.data.dataset import PADDING_INDEX
from gnnkg.errors import InputError
from gnnkg.graph.graph import Graph
from gnnkg.models.paths.extractor import FeatureExtractor
from gnnkg.models.paths.features import FEATURE_GROUPS, FeatureFlags
from gnnkg.models.paths.index import AdjacencyIndex, get_index
from gnnkg.models.paths.priors import Priors, TypeCounts
from gnnkg.models.paths.reranker import Reranker
from gnnkg.models.paths.rules import Counts, Rules, mine_rules
from gnnkg.models.paths.walk import PathLimits, get_max_depth
from gnnkg.nn.component import Component
from gnnkg.nn.scorer import Scorer, expand_candidates
from gnnkg.ops import MASKED_LOGIT, validate_index


class GraphStatistics(NamedTuple):
    """Rule and edge-type counts, summed over one or more graphs. They refer to no entity."""

    rules: Rules
    types: TypeCounts

    def to_tensors(self) -> dict[str, Tensor]:
        arrays = self.rules.counts._asdict() | self.types._asdict()
        return {f"counts.{name}": torch.from_numpy(np.ascontiguousarray(array)) for name, array in arrays.items()}

    @staticmethod
    def from_tensors(tensors: dict[str, Tensor]) -> GraphStatistics:
        counts = Counts(*(tensors[f"counts.{name}"].cpu().numpy() for name in Counts._fields))
        types = TypeCounts(*(tensors[f"counts.{name}"].cpu().numpy() for name in TypeCounts._fields))
        return GraphStatistics(Rules.from_counts(counts, len(types.sizes)), types)


class Paths(Component):
    """Mines path rules, retrieves candidates by rules and entity similarity, and reranks them with an MLP.

    It has no entity embeddings, so it scores any graph that has the same relations.

    Example:
        score = gnnkg.train("umls", "paths").model.scorer(graph)
        log_probabilities = score(head, relation)

    Args:
        num_relations: The number of relations, without inverses.
        hidden_channels: The hidden dimension of the reranker.
        shortlist: The number of candidates reranked per query. The other entities rank below them, by degree.
        depth: The maximum number of edges in a path. It is lowered for a very large number of relations.
        least_chance: The minimum random-walk probability of a path of three or more edges.
        dropout: The dropout rate of the reranker's relation embeddings.
        ablation: Feature groups to leave out, such as `no-links`.
    """

    ablations = {
        "no-paths": "without paths of two or more edges",
        "no-links": "without the edges between the head and the candidate",
        "no-similar-heads": "without the answers of entities that are similar to the head",
        "no-similar-tails": "without the candidate's similarity to the known answers",
        "no-priors": "without the candidate's frequency, degree and edge types",
    }
    linked_odds_ratio: Tensor
    undirected: Tensor

    @validate_arguments
    def __init__(
        self,
        num_relations: int,
        hidden_channels: PositiveInt = 64,
        shortlist: PositiveInt = 128,
        depth: PositiveInt = 4,
        least_chance: PositiveFloat = 1e-3,
        dropout: Fraction = 0.1,
        ablation: str | Iterable[str] = (),
    ) -> None:
        super().__init__()
        self.ablation = parse_ablations(ablation, self.ablations)
        self.feature_flags = FeatureFlags(*(f"no-{group}" not in self.ablation for group in FEATURE_GROUPS))
        if not any(self.feature_flags):
            raise InputError(f"ablation must leave at least one feature group, got {', '.join(self.ablation)}.")
        self.num_types = 2 * num_relations
        self.shortlist_size = shortlist
        self.path_limits = PathLimits(min(depth, get_max_depth(self.num_types)), float(least_chance))
        self.network = Reranker(self.num_types, hidden_channels, dropout)
        # Training sets the next three. `FeatureExtractor` documents the buffers.
        self.register_buffer("linked_odds_ratio", torch.tensor(1.0))
        self.register_buffer("undirected", torch.zeros(self.num_types, dtype=torch.bool))
        self.knowledge: GraphStatistics | None = None

    def compute_statistics(self, graph: Graph, add_training_counts: bool = True) -> GraphStatistics:
        """Mine the rules of `graph` and count its edge types."""
        index = get_index(graph)
        initial = self.knowledge if add_training_counts else None
        rules = mine_rules(index, self.path_limits, initial.rules.counts if initial else None)
        return GraphStatistics(rules, TypeCounts.from_index(index, initial.types if initial else None))

    def make_extractor(self, index: AdjacencyIndex, statistics: GraphStatistics) -> FeatureExtractor:
        shortlist_size = min(self.shortlist_size, index.num_entities)
        return FeatureExtractor(
            adjacency=index,
            rules=statistics.rules,
            priors=Priors.from_counts(index, statistics.types, shortlist_size),
            limits=self.path_limits,
            flags=self.feature_flags,
            shortlist_size=shortlist_size,
            linked_odds_ratio=float(self.linked_odds_ratio),
            is_undirected=self.undirected.cpu().numpy(),
        )

    def scorer(self, graph: Graph, knowledge: GraphStatistics | None = None) -> PathScorer:
        """Return `score(head, relation, candidates=None)` on a graph, which gives `[batch_size, num_candidates]`.

        Args:
            knowledge: The rule and edge-type counts. By default, those of `graph` are added to the training graph's.
                For the training graph, or that graph with a few more triples, pass `self.knowledge`.
        """
        graph.require_sizes(graph.num_nodes, self.num_types)
        statistics = knowledge or self.compute_statistics(graph)
        return PathScorer(self.network, self.make_extractor(get_index(graph), statistics))


class PathScorer(Scorer):
    """Scores are log-probabilities among the answers that the graph lacks. An answer in the graph scores 0."""

    def __init__(self, reranker: Reranker, extractor: FeatureExtractor) -> None:
        self.reranker = reranker
        self.extractor = extractor
        self.device = reranker.input_mean.device
        degrees = torch.as_tensor(extractor.adjacency.degrees, dtype=torch.float32, device=self.device)
        self.degree_log_prior = (degrees + 0.1).log() - (degrees + 0.1).sum().log()

    def __call__(self, head: Tensor, relation: Tensor, candidates: Tensor | None = None) -> Tensor:
        num_entities = self.extractor.adjacency.num_entities
        head = validate_index(head, num_entities, "The entity ids")
        relation = validate_index(relation, self.extractor.adjacency.num_types, "The relation ids")
        query_keys, query_index = (relation * num_entities + head).unique(return_inverse=True)
        relations, heads = np.divmod(query_keys.cpu().numpy(), num_entities)
        shortlists = self.extractor(heads, relations)
        entities, features, query_features = (torch.as_tensor(array, device=self.device) for array in shortlists)

        candidate_mask = entities != PADDING_INDEX
        logits = self.reranker(features, candidate_mask, query_features, query_keys // num_entities)
        log_probabilities = logits.log_softmax(1)
        lowest_score = log_probabilities.masked_fill(~candidate_mask, 0).amin(1, keepdim=True).clamp(min=MASKED_LOGIT)
        scores = lowest_score + self.degree_log_prior
        scores[candidate_mask.nonzero()[:, 0], entities[candidate_mask].long()] = log_probabilities[candidate_mask]
        for row, known_answers in enumerate(map(self.extractor.get_known_answers, heads, relations)):
            scores[row, torch.as_tensor(known_answers, device=self.device)] = 0
        if candidates is None:
            return scores[query_index]
        return scores[query_index[:, None], expand_candidates(candidates, len(query_index))]
