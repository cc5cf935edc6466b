from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gnnkg.config.schema import PositiveFloat, PositiveInt, validate_arguments
from gnnkg.data.dataset import ENTITIES, RELATION
from gnnkg.errors import InputError
from gnnkg.models.hypergraph.base import HypergraphModel, make_uniform_table
from gnnkg.ops import pairwise, take


class Typer(HypergraphModel):
    """Wang et al. (2021), reconstructed from the paper's prose and proof.

        u_p = v_(e_p) + role_(r,p)      z = bias_r + Σ_(p<q) r_pq ∘ u_p ∘ u_q
        score = scale · Σ_windows sigmoid(Σ_(i in window) z_i)

    Window k contains the channels k, k + hidden_channels / window, and so on.

    Args:
        window: The number of channels that share a sigmoid. 1 disables the windows.
        roles: Whether to add role embeddings.
        sub_relations: Whether each pair of positions has its own embedding, instead of one per relation.
        scale: The factor on the score; 1 in the paper.
        sub_relation_start: The standard deviation of a normal initialization of the sub-relations. The default is
            Xavier uniform.
    """

    role_start: Tensor  # [num_relations]: each relation's first row of `role`
    pair_start: Tensor  # [num_relations]: each relation's first row of `pair`

    @validate_arguments
    def __init__(
        self,
        num_entities: int,
        arities: Sequence[int],
        window: PositiveInt = 2,
        roles: bool = True,
        sub_relations: bool = True,
        scale: PositiveFloat = 1.0,
        sub_relation_start: PositiveFloat | None = None,
        **options: Any,
    ) -> None:
        super().__init__(num_entities, arities, **options)
        if self.hidden_channels % window:
            raise InputError(f"window={window} must divide hidden_channels={self.hidden_channels}.")
        self.window = window
        self.roles = roles
        self.sub_relations = sub_relations
        self.scale = scale
        pair_counts = [arity * (arity - 1) // 2 for arity in arities]
        self.register_buffer("role_start", torch.tensor([0, *arities[:-1]]).cumsum(0), persistent=False)
        self.register_buffer("pair_start", torch.tensor([0, *pair_counts[:-1]]).cumsum(0), persistent=False)
        self.role = make_uniform_table(sum(arities), self.hidden_channels)
        self.pair = make_uniform_table(sum(pair_counts), self.hidden_channels)
        self.relation = make_uniform_table(len(arities), self.hidden_channels, "relations")
        if sub_relation_start:
            nn.init.normal_(self.pair, std=sub_relation_start)

    def forward(self, facts: Tensor, position: Tensor, candidates: Tensor | None = None) -> Tensor:
        relation = facts[:, RELATION]
        role_index = self.role_start[relation, None] + torch.arange(self.max_arity, device=facts.device)
        role = take(self.role, role_index.clamp(max=len(self.role) - 1)) * self.roles
        entity = self.dropout(take(self.entity, facts[:, ENTITIES].clamp(min=0)))
        u = ((entity + role) * self.get_context_mask(facts, position)[..., None]).unbind(1)

        def get_sub_relation(p: Any, q: Any) -> Tensor:
            # The order is (0,1), (0,2), (1,2), (0,3)… A pair beyond the arity is multiplied by a zero u.
            index = self.pair_start[relation] + (q * (q - 1) // 2 + p) * self.sub_relations
            return take(self.pair, index.clamp(max=len(self.pair) - 1))

        # z is affine in the missing entity v: z = intercept + slope ∘ v.
        slope: Any = sum(
            get_sub_relation(position.clamp(max=p), position.clamp(min=p)) * u[p] for p in range(self.max_arity)
        )
        missing_role = take(self.role, self.role_start[relation] + position) * self.roles
        intercept = take(self.relation, relation) + slope * missing_role
        for q in range(1, self.max_arity):
            intercept = intercept.addcmul(u[q], sum(get_sub_relation(p, q) * u[p] for p in range(q)))  # type: ignore[arg-type]
        intercept, slope, keys = (x.unflatten(1, (self.window, -1)) for x in (intercept, slope, self.entity))
        return self.scale * pairwise("sigmoid", intercept, slope, keys, candidates)
