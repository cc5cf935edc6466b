import itertools
import math
from typing import Any

import torch
from torch import Tensor, nn

from gnnkg.config.schema import Fraction, PositiveInt, validate_arguments
from gnnkg.errors import InputError
from gnnkg.nn.decoders.base import Decoder
from gnnkg.ops import BatchNorm, Dropout, Linear, matmul

MAX_FILTER_MAJOR_FILTERS = 16  # up to this count, a filter-major layout vectorizes better


class ConvolutionalDecoder(Decoder):
    """The network of ConvE, on the image that a subclass builds from the head and relation embeddings.

    Its layers are batch norm, convolution, batch norm, ReLU, dropout, linear projection, dropout, batch norm and ReLU.
    The convolution is a matrix product over patches (im2col). With one or two input channels that is faster than the
    library kernels, and its gradient is deterministic.

    Args:
        filters: The number of filters.
        filter_bias: Whether each filter has a bias.
        feature_dropout: The dropout probability after the convolution.
        hidden_dropout: The dropout probability after the projection.
        init_crossed: Under `init_product`, the fraction of channels that are swapped in pairs, as in SimplE.
            DistMult is symmetric, so from it alone the network is slow to learn a relation's direction.
    """

    channel_permutation: Tensor

    @validate_arguments
    def __init__(
        self,
        channels: int,
        signal_channels: int,
        kernel: tuple[int, int],
        num_positions: int,
        filters: PositiveInt = 200,
        filter_bias: bool = False,
        feature_dropout: Fraction = 0.2,
        hidden_dropout: Fraction = 0.3,
        init_crossed: Fraction = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(channels, **kwargs)
        self.kernel = kernel
        num_swapped = int(init_crossed * channels) // 2 * 2
        permutation = torch.arange(channels)
        permutation[:num_swapped] ^= 1
        self.register_buffer("channel_permutation", permutation, persistent=False)
        self.input_norm = BatchNorm(signal_channels)
        self.filters = Linear(math.prod(kernel), filters, bias=filter_bias)
        self.features = nn.Sequential(BatchNorm(filters), nn.ReLU(inplace=True), Dropout(feature_dropout))
        self.projection = Linear(num_positions * filters, channels)
        self.hidden = nn.Sequential(Dropout(hidden_dropout), nn.BatchNorm1d(channels), nn.ReLU())

    @torch.no_grad()
    def init_product_weights(self, taps: tuple[int, int], channel: Tensor, position: Tensor) -> None:
        """Initialize each output `channel` to approximate |h + r| - |h - r|, a piecewise-linear analog of h ∘ r.

        From a random initialization the network takes hundreds of epochs to learn a product.

        Args:
            taps: The offsets of that channel's h and r within a patch.
            position: The index of that patch, for each `channel`.
        """
        if self.filters.out_features < 4:
            raise InputError(f"filters must be >= 4 with init_product, got {self.filters.out_features}.")
        self.filters.weight[:4] = 0
        self.filters.weight[:4, taps] = 0.5 * torch.tensor([[1.0, 1], [-1, -1], [1, -1], [-1, 1]])
        weights = self.projection.weight.mul_(0.1).view(self.channels, -1, self.filters.out_features)
        weights[self.channel_permutation[channel], position, :4] = 0.3 * torch.tensor([1.0, 1, -1, -1])
        scale, shift = self.hidden[1].parameters()
        scale.fill_(0.3)
        shift.fill_(0.45)  # keeps most activations in the linear range of the ReLU

    def build_image(self, head: Tensor, relation: Tensor) -> Tensor:
        """Build the normalized `[batch_size, height, width]` input of the convolution."""
        raise NotImplementedError

    def query(self, head: Tensor, relation: Tensor) -> Tensor:
        image = self.build_image(head, relation)
        apply_network = (
            self._apply_filter_major
            if self.filters.out_features <= MAX_FILTER_MAJOR_FILTERS
            else self._apply_patch_major
        )
        return self.hidden(apply_network(image))

    def _apply_patch_major(self, image: Tensor) -> Tensor:
        patches = image.unfold(1, self.kernel[0], 1).unfold(2, self.kernel[1], 1)
        features = self.features(self.filters(patches.reshape(-1, self.filters.in_features)))
        return self.projection(features.view(len(image), self.projection.in_features))

    def _apply_filter_major(self, image: Tensor) -> Tensor:
        """Compute the same result with positions as the innermost axis, which fills SIMD lanes with few filters."""
        if image.shape[1] > image.shape[2]:
            image = image.mT.contiguous().mT
        height, width = (size - kernel_size + 1 for size, kernel_size in zip(image.shape[1:], self.kernel))
        offsets = itertools.product(*map(range, self.kernel))
        taps = torch.stack([image[:, top : top + height, left : left + width] for top, left in offsets])
        filtered = self.filters.weight @ taps.flatten(1)
        if self.filters.bias is not None:
            filtered = filtered + self.filters.bias[:, None]
        features = self.features(filtered[None]).view(len(filtered), len(image), height * width)
        weight = self.projection.weight.view(self.channels, height * width, -1).mT.flatten(1)
        return matmul(features.transpose(0, 1).flatten(1), weight.T) + self.projection.bias

    def compute_relation_query(self, head: Tensor, tail: Tensor) -> Tensor:
        """Use the product that `init_product` approximates, because the network is not linear in the relation."""
        return head * tail[:, self.channel_permutation]
