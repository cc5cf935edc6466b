"""Utilities that layers, encoders and decoders share."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from gnnkg.ops import Dropout

PostLayer = Literal["norm", "dropout", "tanh", "relu", "gelu", "sigmoid"]


class Embeddings(NamedTuple):
    """An encoder's output. `tail` is `head` unless the encoder transforms them separately."""

    head: Tensor  # [num_nodes, channels]
    relation: Tensor  # [2 * num_relations, channels]
    tail: Tensor  # [num_nodes, channels]


def init_xavier_normal(*shape: int, gain: float = 2**0.5) -> Tensor:
    return nn.init.xavier_normal_(torch.empty(shape), gain)


def build_post_layers(
    names: Sequence[PostLayer], channels: int, dropout: float, norm_scale: float = 1.0
) -> nn.Sequential:
    """Build the normalization, activation and dropout modules that follow a layer."""

    def build_batch_norm() -> nn.Module:
        layer = nn.BatchNorm1d(channels)
        nn.init.constant_(layer.weight, norm_scale)
        return layer

    factories = {
        "norm": build_batch_norm,
        "dropout": lambda: Dropout(dropout),
        "tanh": nn.Tanh,
        "relu": nn.ReLU,
        "gelu": nn.GELU,
        "sigmoid": nn.Sigmoid,
    }
    return nn.Sequential(*(factories[name]() for name in names))  # type: ignore[operator]


def compute_complex_product(a: Tensor, b: Tensor, conjugate: bool = False) -> Tensor:
    """Compute `a * b`, or `conj(a) * b`, of `[..., 2 * rank]` tensors that hold real parts, then imaginary parts."""
    a_real, a_imag = a.chunk(2, -1)
    b_real, b_imag = b.chunk(2, -1)
    if conjugate:
        a_imag = -a_imag
    return torch.cat([a_real * b_real - a_imag * b_imag, a_real * b_imag + a_imag * b_real], -1)
