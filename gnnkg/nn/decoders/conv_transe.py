from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gnnkg.config.schema import Fraction, PositiveInt, validate_arguments
from gnnkg.nn.decoders.convolutional import ConvolutionalDecoder


class ConvTransE(ConvolutionalDecoder):
    """Shang et al., "End-to-End Structure-Aware Convolutional Networks for Knowledge Base Completion".

    ConvE's network on h and r as two channels of one signal, with no entity bias.

    Args:
        kernel_size: The length of the convolution kernel.
        init_product: Initialize the network to approximate DistMult.
    """

    @validate_arguments
    def __init__(
        self,
        channels: int,
        kernel_size: PositiveInt = 5,
        init_product: bool = False,
        filter_bias: bool = True,
        hidden_dropout: Fraction = 0.2,
        **kwargs: Any,
    ) -> None:
        kwargs |= {"filter_bias": filter_bias, "hidden_dropout": hidden_dropout}
        super().__init__(channels, 2, (2, kernel_size), channels, **kwargs)
        self.kernel_size = kernel_size
        if init_product:
            center = (kernel_size - 1) // 2
            channel = torch.arange(channels)
            self.init_product_weights((center, kernel_size + center), channel, position=channel)

    def build_image(self, head: Tensor, relation: Tensor) -> Tensor:
        signal = self.input_norm(torch.stack([head, relation], 1))
        return F.pad(signal, ((self.kernel_size - 1) // 2, self.kernel_size // 2))
