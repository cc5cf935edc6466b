"""The columns of a candidate's feature vector, by feature group."""

from typing import NamedTuple

FEATURES: list[Feature] = []


class Feature(NamedTuple):
    """One column. The reranker's input is log(1 + value / scale)."""

    group: str
    scale: float


def _add_feature(group: str, scale: float) -> int:
    FEATURES.append(Feature(group, scale))
    return len(FEATURES) - 1


# Over the rules whose body leads from the head to the candidate. Confidence is AMIE's PCA confidence unless stated.
MAX_CONFIDENCE = _add_feature("paths", 0.02)
SECOND_CONFIDENCE = _add_feature("paths", 0.02)
NOISY_OR = _add_feature("paths", 0.02)  # as -log(1 - p)
LONG_RULE_NOISY_OR = _add_feature("paths", 0.02)  # over bodies of three or more edges
MAX_STANDARD_CONFIDENCE = _add_feature("paths", 0.01)  # support / body size
RULE_COUNT = _add_feature("paths", 1)
HEAD_COVERAGE = _add_feature("paths", 1e-3)  # support / the relation's size, divided among each rule's paths
MAX_HEAD_COVERAGE = _add_feature("paths", 1e-3)
WEIGHTED_PATH_COUNT = _add_feature("paths", 0.02)  # weighted by confidence
BEST_RULE_LENGTH = _add_feature("paths", 2)
BEST_RULE_PATH_COUNT = _add_feature("paths", 1)
INVERSE_DISTANCE = _add_feature("paths", 1)  # 1 / the length of the shortest path
WALK_PROBABILITY = _add_feature("paths", 1e-4)  # that a random walk reaches the candidate
WEIGHTED_WALK_PROBABILITY = _add_feature("paths", 1e-5)  # weighted by confidence

# Over the edges between the head and the candidate.
MAX_LINK_CONFIDENCE = _add_feature("links", 0.02)
MAX_LINK_ERROR = _add_feature("links", 1)  # 1 - the lowest confidence
SINGLE_EDGE_VOTE = _add_feature("links", 5e-3)  # VOTE, from voters with no other edge to the candidate
SINGLE_EDGE_FREQUENCY = _add_feature("links", 1)  # TAIL_FREQUENCY, for heads with no other edge to the candidate

# For each edge of the head: the fraction of the entities with the same edge that have the candidate as an answer.
MAX_HEAD_COOCCURRENCE = _add_feature("similar-heads", 0.01)
SQUARED_HEAD_COOCCURRENCE = _add_feature("similar-heads", 1e-3)  # the sum of squares
MEAN_HEAD_COOCCURRENCE = _add_feature("similar-heads", 2e-3)
# Each entity votes for its own answers, weighted by its cosine similarity to the head.
VOTE = _add_feature("similar-heads", 5e-3)  # the candidate's fraction of the votes, weighted by similarity²
SHARPENED_VOTE = _add_feature("similar-heads", 5e-3)  # weighted by similarity⁶
MAX_VOTER_SIMILARITY = _add_feature("similar-heads", 0.05)
HEAD_SIMILARITY = _add_feature("similar-heads", 0.02)  # of the candidate itself

# For each edge of the candidate: the fraction of the entities with the same edge that are known answers.
MAX_TAIL_COOCCURRENCE = _add_feature("similar-tails", 0.02)
SQUARED_TAIL_COOCCURRENCE = _add_feature("similar-tails", 2e-3)  # the sum of squares
MEAN_TAIL_COOCCURRENCE = _add_feature("similar-tails", 2e-3)
ANSWER_SIMILARITY = _add_feature("similar-tails", 0.05)  # of the candidate to the known answers

TAIL_FREQUENCY = _add_feature("priors", 1)  # the relation's triples with the candidate as tail
HEAD_FREQUENCY = _add_feature("priors", 1)  # the relation's triples with the candidate as head
DEGREE = _add_feature("priors", 1)
# For each edge type of the candidate: the fraction of the entities with that type that are tails of the relation.
MAX_TYPE_FIT = _add_feature("priors", 0.1)
MEAN_TYPE_FIT = _add_feature("priors", 0.05)
IS_HEAD = _add_feature("priors", 1)

FEATURE_GROUPS = tuple(dict.fromkeys(feature.group for feature in FEATURES))
NUM_FEATURES = len(FEATURES)
NUM_QUERY_FEATURES = 8


class FeatureFlags(NamedTuple):
    """Which feature groups are computed."""

    paths: bool
    links: bool
    similar_heads: bool
    similar_tails: bool
    priors: bool
