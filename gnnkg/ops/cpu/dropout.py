from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from gnnkg.ops.cpu import Kernel


def apply_dropout(x: Tensor, p: float, seed: int) -> Tensor:
    out = torch.empty(x.shape, dtype=x.dtype)
    threshold = np.uint32(p * (2**32 - 1))
    scale = np.float32(1 / (1 - p))
    _apply_dropout(x.contiguous().view(-1), out.view(-1), np.uint32(seed), threshold, scale)
    return out


@Kernel
def _apply_dropout(x: Any, out: Any, seed: Any, threshold: Any, scale: Any) -> None:
    for i in prange(len(x)):
        # MurmurHash3's finalizer. The seed is added twice, so that masks are not shifted copies of each other.
        hash_value = np.uint32(np.uint32(i) * np.uint32(0x9E3779B1) + seed)
        hash_value = np.uint32((hash_value ^ (hash_value >> np.uint32(16))) * np.uint32(0x85EBCA6B) + seed)
        hash_value = np.uint32((hash_value ^ (hash_value >> np.uint32(13))) * np.uint32(0xC2B2AE35))
        out[i] = x[i] * (scale if hash_value >= threshold else np.float32(0))
