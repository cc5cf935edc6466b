"""Answer queries by name."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from gnnkg.config.schema import PositiveInt, convert_value
from gnnkg.data.dataset import ENTITIES, HEAD, PADDING_INDEX, RELATION, TAIL, AlignmentDataset
from gnnkg.data.entity_types import get_same_type_mask
from gnnkg.data.known_answers import KnownAnswers
from gnnkg.data.name_index import NameIndex
from gnnkg.errors import InputError, format_names
from gnnkg.evaluation.ranking import get_eval_batch_size, require_finite
from gnnkg.evaluation.scoring import ScoreFunction
from gnnkg.inference.constraints import Constraints
from gnnkg.inference.notices import warn_caller
from gnnkg.models.inference import InferenceModel, SupportsTripleScoring

Query = Sequence[str | None]  # a relation and its entities, with None at the missing position
ParsedQuery = tuple[list[int], int | None]  # the ids, with 0 at the missing position, and that position
Answer = dict[str, Any]
MAX_LISTED_NAMES = 3
QUERY_CONSEQUENCE = "the scores of the query are not meaningful"
ANSWER_CONSEQUENCE = "the rank among the answers is not meaningful"


class Predictor:
    """Translates between names and a model's ids and scores.

    Args:
        original_model: If `model` was transferred to another graph, the same model on its training graph.
    """

    def __init__(self, model: InferenceModel, original_model: InferenceModel | None = None) -> None:
        self.model = model
        self.original_model = original_model or model
        self.data = model.data
        self.arities = self.data.get_arities()
        self.targets = self.data.get_target_relations()
        self._name_indexes: dict[tuple[bool, range], NameIndex] = {}

    @functools.cached_property
    @torch.no_grad()
    def score_function(self) -> ScoreFunction:
        return self.model.make_prediction_scores()

    @functools.cached_property
    def known_answers(self) -> KnownAnswers:
        return KnownAnswers(self.data.get_known_triples())

    @functools.cached_property
    def constraints(self) -> Constraints:
        return Constraints(self.data, self.known_answers)

    @functools.cached_property
    def precision_estimator(self) -> Any:
        from gnnkg.inference.suggestion.precision_estimator import PrecisionEstimator  # slow to import

        assert isinstance(self.model, SupportsTripleScoring)
        return PrecisionEstimator(self.model)

    def get_name_index(self, position: int) -> NameIndex:
        ids = self.model.get_candidate_range(position)
        key = position == RELATION, ids
        if key not in self._name_indexes:
            if position == RELATION:
                self._name_indexes[key] = NameIndex("relation", self.data.relations, ids, self.data.relation_labels)
            else:
                self._name_indexes[key] = NameIndex("entity", self.data.entities, ids, self.data.labels)
        return self._name_indexes[key]

    def has_name(self, name: str) -> bool:
        """Return whether `name` is the name or label of any entity or relation."""
        return any(name in self.get_name_index(position) for position in (RELATION, HEAD, TAIL))

    def find_target_relation(self, name: str) -> int:
        relation = self.get_name_index(RELATION).find(name)
        if relation not in self.targets:
            raise InputError(f"{name!r} was only context in this run: it is not among its targets.")
        return relation

    def _describe_query_problems(self, queries: Sequence[ParsedQuery]) -> list[str]:
        """Return one message for all untrained names, and one for all violated constraints."""
        ids_by_position = defaultdict(list)
        violations = []
        for ids, missing_position in queries:
            for position, name_id in enumerate(ids):
                if position != missing_position and name_id != PADDING_INDEX:
                    ids_by_position[position].append(name_id)
            if violation := self._describe_violation(ids, missing_position):
                violations.append(violation)
        if len(violations) > 1:
            violations = [f"{len(violations):,} queries do not fit the data. The first: {violations[0]}"]
        return self._describe_untrained(ids_by_position, QUERY_CONSEQUENCE) + violations

    def _describe_violation(self, ids: list[int], missing_position: int | None) -> str | None:
        if missing_position == RELATION:
            if self.constraints.get_relation_mask(ids, self._get_relation_ids(ids)).any():
                return None
            names = " and ".join(
                repr(self.data.entities[entity]) for entity in ids[ENTITIES] if entity != PADDING_INDEX
            )
            return f"The data suggests that no relation can link {names}, so all relations are ranked."
        for position, entity in enumerate(ids):
            if position in (RELATION, missing_position) or entity == PADDING_INDEX:
                continue
            if not self.constraints.get_type_mask(ids[RELATION], position, entity):
                return (
                    f"{self.data.entities[entity]!r} is not of an entity type that "
                    f"{self.data.relations[ids[RELATION]]!r} takes there. Are the head and tail swapped?"
                )
        return None

    def _describe_untrained(self, ids_by_position: Mapping[int, Iterable[int]], consequence: str) -> list[str]:
        """Return a message that lists the ids without a training triple, if there are any."""
        if isinstance(self.data, AlignmentDataset):
            return []  # the entities to align are in no training link by definition
        names: dict[str, None] = {}
        for position, ids in ids_by_position.items():
            vocabulary = self.data.relations if position == RELATION else self.data.entities
            is_trained = self._is_trained_relation if position == RELATION else self._is_observed_entity
            names |= dict.fromkeys(vocabulary[name_id] for name_id in ids if not is_trained[name_id])
        if not names:
            return []
        verb = "has" if len(names) == 1 else "have"
        return [f"{format_names(list(names), MAX_LISTED_NAMES)} {verb} no training triple, so {consequence}."]

    @functools.cached_property
    def _is_observed_entity(self) -> np.ndarray:
        entities = self.data.get_observed_triples()[:, ENTITIES]
        return np.bincount(entities[entities != PADDING_INDEX], minlength=self.data.num_entities) > 0

    @functools.cached_property
    def _is_trained_relation(self) -> np.ndarray:
        return np.bincount(self.original_model.data.train[:, RELATION], minlength=self.data.num_relations) > 0

    def find_similar(self, name: str, top: int) -> list[Answer]:
        name_index = NameIndex.from_entities(self.data)
        entity = name_index.find(name)
        similarity = self.model.compute_similarity(entity).cpu().numpy()
        others = np.flatnonzero(get_same_type_mask(self.data, entity) & (similarity != 0))
        others = others[others != entity]
        nearest = others[np.argsort(-similarity[others], kind="stable")[: convert_value("top", top, PositiveInt)]]
        warn_caller(self._describe_untrained({HEAD: [entity]}, QUERY_CONSEQUENCE))
        warn_caller(self._describe_untrained({HEAD: nearest}, ANSWER_CONSEQUENCE))
        return [name_index.describe(other) | {"similarity": float(similarity[other])} for other in nearest]

    def parse(self, query: Query) -> ParsedQuery:
        names = list(query)
        if names.count(None) == 2 and names[RELATION] is None and self.data.num_relations == 1:
            names[RELATION] = self.data.relations[0]
        if names.count(None) > 1:
            raise InputError("A query must give all but one position, such as a head and a relation.")
        ids = [0 if name is None else self.get_name_index(position).find(name) for position, name in enumerate(names)]
        arity = len(ids) - 1
        if (relation := names[RELATION]) is None:
            if arity not in self.arities:
                raise InputError(f"No relation takes {arity} entities.")
        elif arity != (expected_arity := self.arities[self.find_target_relation(relation)]):
            raise InputError(f"{relation!r} takes {expected_arity} entities, not {arity}.")
        padding = [PADDING_INDEX] * (self.data.train.shape[1] - len(ids))
        return ids + padding, names.index(None) if None in names else None

    def predict(
        self,
        queries: Sequence[Query],
        top: int = 1,
        candidates: Iterable[str] | None = None,
        include_known: bool = False,
    ) -> list[list[Answer]]:
        """Return the `top` answers to each query. A complete triple has one answer, which carries its score.

        Warns about untrained names, and about queries that violate the type constraints.
        """
        top = convert_value("top", top, PositiveInt)
        if candidates is not None:
            candidates = [candidates] if isinstance(candidates, str) else list(candidates)
        parsed = [self.parse(query) for query in queries]
        warn_caller(self._describe_query_problems(parsed))
        indices_by_position = defaultdict(list)
        for index, (_, missing_position) in enumerate(parsed):
            position = self.model.scored_position if missing_position is None else missing_position
            indices_by_position[position].append(index)

        answers: list[list[Answer]] = [[] for _ in parsed]
        answer_ids: dict[int, list[int]] = defaultdict(list)
        for position, indices in indices_by_position.items():
            id_range = self.model.get_candidate_range(position)
            listed_ids = None if candidates is None else self.get_name_index(position).find_all(candidates)
            scored_queries = self._iter_scores([parsed[index][0] for index in indices], position)
            for index, (scores, known_ids) in zip(indices, scored_queries):
                ids, missing_position = parsed[index]
                if missing_position is None:
                    candidate_ids = np.array([ids[position]])
                else:
                    candidate_ids = self._get_candidate_ids(ids, position, listed_ids)
                    if not include_known:
                        candidate_ids = candidate_ids[~np.isin(candidate_ids, known_ids)]
                best = torch.from_numpy(scores[candidate_ids - id_range.start]).topk(min(top, len(candidate_ids)))
                best_ids = candidate_ids[best.indices.numpy()]
                answers[index] = [
                    self._describe_answer(ids, position, answer, score, answer in known_ids)
                    for answer, score in zip(best_ids, best.values.tolist())
                ]
                if missing_position is not None:
                    answer_ids[position].extend(best_ids)
        warn_caller(self._describe_untrained(answer_ids, ANSWER_CONSEQUENCE))
        return answers

    @torch.no_grad()
    def _iter_scores(self, queries: list[list[int]], position: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each query's `[num_candidates]` scores at `position`, and the ids of its known answers."""
        batch_size = get_eval_batch_size(len(self.model.get_candidate_range(position)), self.model.device)
        for start in range(0, len(queries), batch_size):
            triples = np.array(queries[start : start + batch_size])
            scores = self.score_function(self.model.context.to_tensor(triples), position)
            require_finite(scores)
            query_index, known_ids = self.known_answers.find(triples, position)
            boundaries = np.searchsorted(query_index, np.arange(1, len(triples)))
            yield from zip(scores.cpu().numpy(), np.split(known_ids, boundaries))

    def _get_candidate_ids(self, ids: list[int], position: int, listed_ids: np.ndarray | None) -> np.ndarray:
        """Return the ids that may answer a query. The user's `listed_ids` replace the type constraint."""
        if position == RELATION:
            candidate_ids = self._get_relation_ids(ids)
            if listed_ids is not None:
                return np.intersect1d(candidate_ids, listed_ids)
            is_allowed = self.constraints.get_relation_mask(ids, candidate_ids)
            return candidate_ids[is_allowed] if is_allowed.any() else candidate_ids
        if listed_ids is not None:
            candidate_ids = listed_ids
        else:
            id_range = self.model.get_candidate_range(position)
            candidate_ids = np.arange(id_range.start, id_range.stop)
            candidate_ids = candidate_ids[self.constraints.get_type_mask(ids[RELATION], position, candidate_ids)]
        return candidate_ids[~np.isin(candidate_ids, self.constraints.find_excluded_entities(ids, position))]

    def _get_relation_ids(self, ids: list[int]) -> np.ndarray:
        """Return the target relations that have the arity of a query."""
        targets = np.array(self.targets)
        return targets[self.arities[targets] == len(ids) - 1 - ids.count(PADDING_INDEX)]

    @torch.no_grad()
    def _describe_answer(self, ids: list[int], position: int, answer: int, score: float, is_known: bool) -> Answer:
        description = self.get_name_index(position).describe(answer) | {"score": score, "known": bool(is_known)}
        if self.model.reports_precision:
            description |= self.precision_estimator.describe([*ids[:position], answer, *ids[position + 1 :]])
        return description
