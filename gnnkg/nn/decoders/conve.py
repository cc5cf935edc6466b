import math
from typing import Any, Literal

import torch
from torch import Tensor

from gnnkg.config.schema import PositiveInt, validate_arguments
from gnnkg.errors import InputError
from gnnkg.nn.decoders.convolutional import ConvolutionalDecoder


class ConvE(ConvolutionalDecoder):
    """Dettmers et al., "Convolutional 2D Knowledge Graph Embeddings".

        score = network(image(h, r)) · t + bias_t

    Args:
        layout: Whether the image concatenates h and r, or interleaves their entries.
        image_width: The number of image columns. The default is closest to a square.
        kernel_size: The side of the convolution kernel, clipped to the image size.
        init_product: Initialize the network to approximate DistMult. Requires `layout=interleaved` and `image_width=2`.
    """

    has_entity_bias = True

    @validate_arguments
    def __init__(
        self,
        channels: int,
        layout: Literal["stacked", "interleaved"] = "stacked",
        image_width: PositiveInt | None = None,
        kernel_size: PositiveInt = 7,
        init_product: bool = False,
        **kwargs: Any,
    ) -> None:
        if image_width and 2 * channels % image_width:
            raise InputError(f"image_width must divide 2 * hidden_channels = {2 * channels}, got {image_width}.")
        width = image_width or _find_square_width(2 * channels)
        height = 2 * channels // width
        kernel_height = min(kernel_size, height)
        kernel_width = min(kernel_size, width)
        num_positions = (height - kernel_height + 1) * (width - kernel_width + 1)
        super().__init__(channels, 1, (kernel_height, kernel_width), num_positions, **kwargs)
        self.layout = layout
        self.image_shape = (height, width)
        if init_product and layout == "interleaved" and width == kernel_width == 2:
            channel = torch.arange(num_positions)
            self.init_product_weights((0, 1), channel, position=channel)

    def build_image(self, head: Tensor, relation: Tensor) -> Tensor:
        signal = torch.stack([head, relation], 1 if self.layout == "stacked" else 2).flatten(1)
        return self.input_norm(signal[:, None]).view(-1, *self.image_shape)


def _find_square_width(area: int) -> int:
    """Find the largest divisor of `area` that does not exceed its square root."""
    return max(width for width in range(1, math.isqrt(area) + 1) if area % width == 0)
