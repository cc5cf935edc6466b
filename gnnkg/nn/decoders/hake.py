from typing import Any

import torch
from torch import Tensor, nn

from gnnkg.config.schema import PositiveFloat, validate_arguments
from gnnkg.errors import InputError
from gnnkg.nn.decoders.base import Keys
from gnnkg.nn.decoders.tied import TiedDecoder
from gnnkg.nn.embedding import Table
from gnnkg.ops import pairwise


class HAKE(TiedDecoder):
    """Zhang et al., "Learning Hierarchy-Aware Knowledge Graph Embeddings for Link Prediction".

        score = γ - phase_weight Σ |sin((θ_h + θ_r - θ_t) / 2)| - modulus_weight ‖m_h ∘ (a + b) - m_t ∘ (1 - b)‖₂

    An embedding holds phases, then moduli. a = |m_r|, and b is the mixture bias, clamped to [-a, 1].

    Args:
        phase_weight: The initial value of the learned phase weight, in units of ρ.
        modulus_weight: The initial value of the learned modulus weight.
        phase: Whether to use the phase part.
        modulus: Whether to use the modulus part.
        mixture_bias: Whether to learn b.
    """

    @validate_arguments
    def __init__(
        self,
        channels: int,
        phase_weight: PositiveFloat = 0.5,
        modulus_weight: PositiveFloat = 1.0,
        phase: bool = True,
        modulus: bool = True,
        mixture_bias: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(channels, **kwargs)
        if not (phase or modulus):
            raise InputError("At least one of phase and modulus must be true, got both false.")
        self.phase = phase
        self.modulus = modulus
        self.mixture_bias = mixture_bias
        self.phase_weight = nn.Parameter(torch.tensor(phase_weight * self.radius))
        self.modulus_weight = nn.Parameter(torch.tensor(float(modulus_weight)))

    def bind(self, num_nodes: int, num_relations: int) -> None:
        super().bind(num_nodes, num_relations)
        self.relation_bias = Table(
            torch.zeros(num_relations, self.dimension), "relations", requires_grad=self.mixture_bias
        )

    def init_embeddings(self, entity: Tensor, relation: Tensor) -> None:
        super().init_embeddings(entity, relation)
        relation[:, self.dimension :] = 1

    def compute_relation_terms(self, relation: Tensor) -> Tensor:
        """Stack each relation's rotation, head scale and tail scale, as `[num_relations, 3, dimension]`."""
        phase, modulus = relation.chunk(2, 1)
        bias = torch.maximum(self.relation_bias.clamp(max=1), -modulus.abs())
        return torch.stack([self.to_radians(phase), modulus.abs() + bias, 1 - bias], 1)

    def compute_tied_query(self, anchor: Tensor, relation: Tensor, is_inverse: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        phase, modulus = anchor.chunk(2, 1)
        rotation, head_scale, tail_scale = relation.unbind(1)
        half_angle = (self.to_radians(phase) + torch.where(is_inverse, -rotation, rotation)) / 2
        # sin(p - q) = sin p cos q - cos p sin q avoids one sine per (query, candidate) pair.
        return (
            torch.stack([half_angle.sin(), -half_angle.cos()], 1),
            modulus * torch.where(is_inverse, tail_scale, head_scale),
            -torch.where(is_inverse, head_scale, tail_scale),
        )

    def compute_levels(self, entity: Tensor) -> Tensor:
        """Compute each entity's mean absolute modulus, which orders the levels of a hierarchy."""
        if not self.modulus:
            raise InputError("HAKE has no levels with modulus=false.")
        return entity.chunk(2, 1)[1].abs().mean(1)

    def get_coordinates(self, entity: Tensor) -> Tensor:
        phase, modulus = entity.chunk(2, 1)
        angle = self.to_radians(phase) * self.phase
        length = modulus if self.modulus else 1
        return torch.cat([length * angle.cos(), length * angle.sin()], 1)

    def compute_keys(self, tail: Tensor) -> Keys:
        return _HalfAngles.apply(tail, torch.pi / self.radius / 2)

    def compare(self, query: tuple[Tensor, Tensor, Tensor], keys: Keys, index: Tensor | None) -> Tensor:
        score: Any = self.margin
        if self.phase:
            score = score - self.phase_weight * pairwise("abs", None, query[0], keys[0], index)
        if self.modulus:
            score = score - self.modulus_weight * (pairwise("square", *query[1:], keys[1], index) + 1e-20).sqrt()
        return score


class _HalfAngles(torch.autograd.Function):
    """Computes the cosine and sine of `factor * phase`, and the moduli, in half the memory that autograd needs."""

    @staticmethod
    def forward(ctx: Any, entity: Tensor, factor: float) -> Keys:
        phase, modulus = entity.chunk(2, 1)
        cos_sin = torch.stack([phase, phase], 1).mul_(factor)
        cos_sin[:, 0].cos_()
        cos_sin[:, 1].sin_()
        ctx.factor = factor
        ctx.save_for_backward(cos_sin)
        return cos_sin, modulus.clone(memory_format=torch.contiguous_format)

    @staticmethod
    def backward(ctx: Any, grad_cos_sin: Tensor, grad_modulus: Tensor) -> tuple[Tensor, None]:
        cos, sin = ctx.saved_tensors[0].unbind(1)
        grad_cos, grad_sin = grad_cos_sin.unbind(1)
        grad = torch.cat([grad_sin, grad_modulus], 1)
        grad[:, : cos.shape[1]].mul_(cos).addcmul_(sin, grad_cos, value=-1).mul_(ctx.factor)
        return grad, None
