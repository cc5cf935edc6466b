"""Train a model to predict any position of an n-ary fact."""

from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gnnkg.config.schema import Fraction, NonNegativeFloat, PositiveInt
from gnnkg.data.dataset import ENTITIES, PADDING_INDEX, RELATION
from gnnkg.data.rows import encode_rows
from gnnkg.evaluation.scoring import ScoreFunction
from gnnkg.graph.answer_index import AnswerIndex
from gnnkg.graph.sampling import FrequencySampler, NegativeSampler
from gnnkg.models.hypergraph.inference import make_fact_scores
from gnnkg.ops import correct_sampled_logits, take
from gnnkg.training.context import ModelContext
from gnnkg.training.task import TrainingTask


class HypergraphTask(TrainingTask):
    """Cross-entropy over a fact and its corruptions, which exclude training facts.

    A slot is one position of one training fact. Its id is `fact_index * max_arity + position`.

    Args:
        negatives: The number of negatives for each position.
        typed_share: The fraction of the negatives that is sampled from the training entities at that position of the
            relation; the rest are uniform. Logits get the log-Q correction.
        per_position: Use one softmax per position, as ranking does. The papers use one per fact.
        l2: The weight of the squared L2 norm of each example's entity embeddings.
    """

    def __init__(
        self,
        context: ModelContext,
        negatives: PositiveInt = 10,
        typed_share: Fraction = 0.0,
        per_position: bool = False,
        l2: NonNegativeFloat = 0.0,
    ) -> None:
        super().__init__(context)
        self.num_negatives = negatives
        self.num_typed_negatives = int(typed_share * negatives)
        self.per_position = per_position
        self.l2 = l2
        self.max_arity = self.data.train.shape[1] - 1

    @cached_property
    def facts(self) -> Tensor:
        """`[num_facts, 1 + max_arity]` training facts."""
        return self.context.to_tensor(self.data.get_target_triples())

    @cached_property
    def slots(self) -> Tensor:
        """The ids of the slots that are not padding."""
        return (self.facts[:, ENTITIES] != PADDING_INDEX).flatten().nonzero()[:, 0]

    @cached_property
    def uniform_sampling(self) -> tuple[Tensor, NegativeSampler]:
        """Each slot's query group, and a uniform sampler of the entities that do not answer a group's query."""
        fact_index, position = np.divmod(self.slots.cpu().numpy(), self.max_arity)
        queries = np.column_stack([self.data.get_target_triples()[fact_index], position])
        queries[np.arange(len(queries)), position + 1] = PADDING_INDEX
        answer_index, slot_groups = self._group_slots(self.context.to_tensor(encode_rows(queries)))
        return slot_groups, NegativeSampler(answer_index)

    @cached_property
    def typed_sampling(self) -> tuple[Tensor, FrequencySampler]:
        """Each slot's role, which is its relation and position, and a sampler of a role's entities by frequency."""
        keys = self.facts[self.slots // self.max_arity, RELATION] * self.max_arity + self.slots % self.max_arity
        answer_index, slot_roles = self._group_slots(keys)
        return slot_roles, FrequencySampler(answer_index, slot_roles[self.slots], self._get_slot_entities())

    def _get_slot_entities(self) -> Tensor:
        return self.facts[:, ENTITIES].flatten()[self.slots]

    def _group_slots(self, keys: Tensor) -> tuple[AnswerIndex, Tensor]:
        """Index the entities of `slots` by `keys`, and return each slot's group as `[num_facts * max_arity]`."""
        answer_index = AnswerIndex(keys, self._get_slot_entities(), self.data.num_entities)
        groups = keys.new_zeros(len(self.facts) * self.max_arity).index_put((self.slots,), answer_index.find(keys))
        return answer_index, groups

    @property
    def num_examples(self) -> int:
        return len(self.slots if self.per_position else self.facts)

    def estimate_activation_size(self, batch_size: int) -> int:
        return 6 * batch_size * self.num_negatives

    def compute_loss(self, batch: Tensor) -> Tensor:
        if self.per_position:
            slots = self.slots[batch]
        else:
            slots = (batch[:, None] * self.max_arity + torch.arange(self.max_arity, device=self.device)).flatten()
        facts = self.facts[slots // self.max_arity]
        position = slots % self.max_arity
        answer = facts.gather(1, position[:, None] + 1)
        is_padding = answer == PADDING_INDEX
        answer = answer.clamp(min=0)

        candidates = self.sample_candidates(slots, answer)
        logits = self.apply_log_q_correction(
            self.model(facts, position * ~is_padding[:, 0], candidates), slots, candidates
        )
        if not self.per_position:
            negative_logits = logits[:, 1:].masked_fill(is_padding, -torch.inf)
            logits = torch.cat([logits[:: self.max_arity, :1], negative_logits.reshape(len(batch), -1)], 1)
        loss = F.cross_entropy(logits, torch.zeros_like(batch))
        if self.l2:
            loss = loss + self.l2 * take(self.model.entity, answer).square().sum() / len(batch)
        return loss

    def sample_candidates(self, slots: Tensor, answer: Tensor) -> Tensor:
        """Return `[num_slots, 1 + num_negatives]` ids: the answer, the uniform negatives, then the typed ones."""
        slot_groups, uniform_sampler = self.uniform_sampling
        candidates = [answer, uniform_sampler(slot_groups[slots], self.num_negatives - self.num_typed_negatives)]
        if self.num_typed_negatives:
            slot_roles, typed_sampler = self.typed_sampling
            candidates.append(typed_sampler(slot_roles[slots], self.num_typed_negatives))
        return torch.cat(candidates, 1)

    def apply_log_q_correction(self, logits: Tensor, slots: Tensor, candidates: Tensor) -> Tensor:
        """Correct the logits of `sample_candidates` for typed sampling, and mask typed negatives that are true."""
        typed_count = self.num_typed_negatives
        if not typed_count:
            return logits
        uniform_count = self.num_negatives - typed_count
        slot_groups, uniform_sampler = self.uniform_sampling
        slot_roles, typed_sampler = self.typed_sampling
        typed_probability = typed_sampler.get_probability(slot_roles[slots], candidates)
        expected_count = uniform_count / self.data.num_entities + typed_count * typed_probability
        is_true = uniform_sampler.known.lookup_answers(slot_groups[slots], candidates[:, -typed_count:])[1]
        return correct_sampled_logits(logits, expected_count, F.pad(is_true, (1 + uniform_count, 0)))

    def make_validation_scores(self) -> ScoreFunction:
        return make_fact_scores(self.model.eval(), self.data.sizes)
