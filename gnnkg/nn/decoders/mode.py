import torch
from torch import Tensor

from gnnkg.nn.decoders.base import Keys
from gnnkg.nn.decoders.tied import TiedDecoder
from gnnkg.ops import pairwise


class ModE(TiedDecoder):
    """The modulus-only baseline of the HAKE paper.

    score = γ - ‖h ∘ r - t‖₁
    """

    channels_per_dimension = 1

    def compute_tied_query(self, anchor: Tensor, relation: Tensor, is_inverse: Tensor) -> tuple[Tensor, Tensor]:
        return torch.where(is_inverse, -anchor, anchor * relation), torch.where(is_inverse, relation, -1.0)

    def compare(self, query: tuple[Tensor, Tensor], keys: Keys, index: Tensor | None) -> Tensor:
        return self.margin - pairwise("abs", *query, keys[0], index)
