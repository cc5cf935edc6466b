from typing import Any

from torch import Tensor

from gnnkg.nn.decoders.base import Decoder
from gnnkg.nn.utils import compute_complex_product
from gnnkg.ops import compute_cubed_norm


class ComplEx(Decoder):
    """Trouillon et al., "Complex Embeddings for Simple Link Prediction". The rank is `channels / 2`.

    score = Re Σ h ∘ r ∘ conj(t)
    """

    def __init__(self, channels: int, **kwargs: Any) -> None:
        super().__init__(channels, **kwargs)
        self.require_even_channels()

    def query(self, head: Tensor, relation: Tensor) -> Tensor:
        return compute_complex_product(head, relation)

    def compute_relation_query(self, head: Tensor, tail: Tensor) -> Tensor:
        return compute_complex_product(head, tail, conjugate=True)

    def compute_n3(self, embeddings: Tensor) -> Tensor:
        return compute_cubed_norm(embeddings, paired=True)
