"""Reference implementations of the papers' formulas, one edge at a time, sharing no code with gnnkg."""

import math

import torch


def add_inverse_edges(edge_index, edge_type, num_relations):
    """Return (source, target, edge type) tuples."""
    forward = [(u, v, k) for (u, v), k in zip(edge_index.T.tolist(), edge_type.tolist())]
    return forward + [(v, u, k + num_relations) for u, v, k in forward]


def add_edge_weights(edges, normalization):
    def compute_weight(u, v, k):
        if normalization == "none":
            return 1.0
        if normalization == "relation":
            return 1 / sum((target, edge_type) == (v, k) for _, target, edge_type in edges)
        degrees = [sum(target == node for _, target, _ in edges) for node in (u, v)]
        return math.prod(degrees) ** -0.5 if all(degrees) else 0.0

    return [(u, v, k, compute_weight(u, v, k)) for u, v, k in edges]


def sum_messages(edges, num_nodes, channels, message):
    total = torch.zeros(num_nodes, channels, dtype=torch.float64)
    for u, v, k, w in edges:
        total[v] += w * message(u, k)
    return total


def combine_terms(messages, loop, ablations):
    if "wni" in ablations:
        return loop
    return messages if "wsi" in ablations else messages + loop


def compose(composition, a, b):
    if composition == "corr":
        return torch.stack([(a * b.roll(-j, -1)).sum(-1) for j in range(a.shape[-1])], -1)
    return a * b if composition == "mult" else a - b


def apply_compgcn(conv, x, z, edges, composition, ablations):
    def message(u, k):
        return compose(composition, x[u], z[k]) @ conv.edge_weights[int(k >= len(z) // 2)]

    messages = sum_messages(edges, len(x), conv.loop_weight.shape[1], message)
    loop = compose(composition, x, conv.loop_relation) @ conv.loop_weight
    out = combine_terms(messages, loop, ablations) / combine_terms(2, 1, ablations)  # two directions and one self-loop
    return out, z if "ltr" in ablations else z @ conv.relation_weight


def apply_rgcn(conv, x, z, edges, ablations):
    def message(u, k):
        if conv.mixture is None:
            return x[u] @ torch.block_diag(*conv.weight[k])
        return x[u] @ sum(coefficient * basis[0] for coefficient, basis in zip(conv.mixture[k], conv.weight))

    messages = sum_messages(edges, len(x), len(conv.bias), message) + conv.bias
    return combine_terms(messages, x @ conv.loop_weight, ablations), z


def apply_wgcn(conv, x, z, edges, ablations):
    def message(u, k):
        return (conv.alpha[k] + conv.alpha[(k + len(z) // 2) % len(z)]) * x[u]

    messages = sum_messages(edges, *x.shape, message)
    return combine_terms(messages, 2 * conv.alpha[-1] * x, ablations) @ conv.weight + conv.bias, z


def apply_batch_norm(x, layer):
    """Normalize with batch statistics over all dimensions but the second."""
    dims = [0, *range(2, x.dim())]
    shape = [1, -1] + [1] * (x.dim() - 2)
    centered = x - x.mean(dims, keepdim=True)
    scaled = centered / (centered.square().mean(dims, keepdim=True) + 1e-5).sqrt()
    return scaled * layer.weight.view(shape) + layer.bias.view(shape)


def init_random_parameters(module):
    """Cast to float64 and resample all parameters, so that no initial 0 or 1 hides a missing term."""
    for weight in module.double().parameters():
        torch.nn.init.normal_(weight, std=0.5)
    return module
