import torch
from torch import Tensor

from gnnkg.nn.decoders.base import Keys
from gnnkg.nn.decoders.tied import TiedDecoder
from gnnkg.nn.utils import compute_complex_product
from gnnkg.ops import pairwise


class RotatE(TiedDecoder):
    """Sun et al., "RotatE: Knowledge Graph Embedding by Relational Rotation in Complex Space".

        score = γ - Σ |h e^(iθ_r) - t|

    An entity embedding holds real parts, then imaginary parts. The first half of a relation embedding holds its phases.
    """

    def compute_tied_query(self, anchor: Tensor, relation: Tensor, is_inverse: Tensor) -> Tensor:
        angle = self.to_radians(relation[:, : self.dimension]) * torch.where(is_inverse, -1, 1)
        return compute_complex_product(anchor, torch.cat([angle.cos(), angle.sin()], 1)).unflatten(1, (2, -1))

    def compare(self, query: Tensor, keys: Keys, index: Tensor | None) -> Tensor:
        return self.margin - pairwise("norm", query, None, keys[0].unflatten(1, (2, -1)), index)
