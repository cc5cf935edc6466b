from torch import Tensor

from gnnkg.nn.decoders.base import Decoder


class DistMult(Decoder):
    """Yang et al., "Embedding Entities and Relations for Learning and Inference in Knowledge Bases".

    score = (h ∘ r) · t + bias_t
    """

    has_entity_bias = True

    def query(self, head: Tensor, relation: Tensor) -> Tensor:
        return head * relation

    def compute_relation_query(self, head: Tensor, tail: Tensor) -> Tensor:
        return head * tail
