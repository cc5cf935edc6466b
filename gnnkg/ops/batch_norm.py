"""Batch normalization for few channels. cuDNN uses one thread block per channel, which underutilizes a GPU."""

import torch
from torch import Tensor, nn

MAX_REDUCTION_CHANNELS = 16


class BatchNorm(nn.BatchNorm1d):
    def forward(self, input: Tensor) -> Tensor:
        if input.is_cuda and input.dim() == 3 and self.num_features <= MAX_REDUCTION_CHANNELS:
            return self.normalize_with_reductions(input)
        return super().forward(input)

    def normalize_with_reductions(self, input: Tensor) -> Tensor:
        """Normalize `[batch_size, num_channels, length]` inputs with generic reductions instead of cuDNN."""
        assert self.running_mean is not None and self.running_var is not None and self.num_batches_tracked is not None
        x = input.to(self.weight.dtype)
        if self.training:
            variance, mean = torch.var_mean(x, (0, 2), correction=0)
            sample_count = x.numel() // self.num_features
            self.running_mean.lerp_(mean.detach(), self.momentum or 0)
            self.running_var.lerp_(variance.detach() * (sample_count / (sample_count - 1)), self.momentum or 0)
            self.num_batches_tracked.add_(1)
        else:
            mean = self.running_mean
            variance = self.running_var
        scale = self.weight * (variance + self.eps).rsqrt()
        return torch.addcmul((self.bias - mean * scale)[:, None], x, scale[:, None]).to(input.dtype)
