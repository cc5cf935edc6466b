from typing import Any, Literal

from torch import Tensor

from gnnkg.config.schema import PositiveFloat, validate_arguments
from gnnkg.nn.decoders.base import Decoder, Keys
from gnnkg.ops import pairwise


class TransE(Decoder):
    """Bordes et al., "Translating Embeddings for Modeling Multi-relational Data".

        score = margin - scale ‖h + r - t‖_p

    Args:
        p: The order of the norm.
        margin: The score at distance 0.
        scale: The factor on the distance. Distances between a GCN's outputs reach the hundreds, too large for logits.
    """

    @validate_arguments
    def __init__(
        self, channels: int, p: Literal[1, 2] = 1, margin: float = 9.0, scale: PositiveFloat = 1.0, **kwargs: Any
    ) -> None:
        super().__init__(channels, **kwargs)
        self.p = p
        self.margin = margin
        self.scale = scale

    def query(self, head: Tensor, relation: Tensor) -> Tensor:
        return head + relation

    def compare(self, query: Tensor, keys: Keys, index: Tensor | None) -> Tensor:
        if self.p == 1:
            distance = pairwise("abs", query, None, keys[0], index)
        else:
            distance = (pairwise("square", query, None, keys[0], index) + 1e-20).sqrt()
        return (distance * -self.scale).add_(self.margin)
