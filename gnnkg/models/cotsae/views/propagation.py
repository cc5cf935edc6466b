import torch
from torch import Tensor

from gnnkg.models.cotsae.views.base import GraphPair, View
from gnnkg.nn.embedding import Table
from gnnkg.ops import Incidence, aggregate

INIT_STD = 0.05


class PropagationView(View):
    """A GCN structure view, after Mao et al. (2021).

    An entity's input is the mean embedding of its neighborhood and of its edge types, so aligning a seed also aligns
    its neighbors. Each layer averages the neighbors, weighted by edge type, and all layers' outputs are concatenated.
    """

    def __init__(
        self, graphs: GraphPair, num_channels: int, num_layers: int, dropout: float, temperature: float
    ) -> None:
        super().__init__(graphs, dropout, temperature)
        target, source, edge_type, num_edge_types = graphs.get_edges()
        num_entities = graphs.num_entities
        degree = target.bincount(minlength=num_entities).float()
        edge_weight = 1 / degree[target]
        loops = torch.arange(num_entities, device=target.device)
        looped_target = torch.cat([target, loops])
        self.neighbor_incidence = Incidence(
            (looped_target, torch.cat([source, loops])), (num_entities, num_entities), 1 / (degree + 1)[looped_target]
        )
        self.type_incidence = Incidence((target, edge_type), (num_entities, num_edge_types), edge_weight)
        self.edge_incidence = Incidence(
            (target, source, edge_type), (num_entities, num_entities, num_edge_types), edge_weight
        )
        self.entity = Table(INIT_STD * torch.randn(num_entities, num_channels), "entities")
        self.relation = Table(INIT_STD * torch.randn(num_edge_types, num_channels), None)
        self.alpha = Table(torch.zeros(num_layers, num_edge_types, 1), None)

    def forward(self) -> Tensor:
        neighbor_mean = aggregate(self.neighbor_incidence, self.entity)
        outputs = [torch.cat([neighbor_mean, aggregate(self.type_incidence, self.relation)], 1)]
        for type_weight in self.alpha.exp():
            x = aggregate(self.edge_incidence, outputs[-1], type_weight.expand(-1, outputs[-1].shape[1]))
            outputs.append(x / aggregate(self.type_incidence, type_weight).clamp(min=1e-9))
        return torch.cat(outputs, 1)
