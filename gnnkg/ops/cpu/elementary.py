"""Polynomial approximations to float32 accuracy. A call to libm's `exp` or `log` would prevent vectorization."""

from typing import Any

import numpy as np

from gnnkg.ops.cpu import inline

ZERO = np.float32(0)
ONE = np.float32(1)


@inline
def exp(x: Any) -> Any:
    """Compute eˣ, clamped to [2⁻⁶⁰, 2⁶⁰]."""
    y = np.float32(x) * np.float32(1.4426950408889634)
    y = np.float32(60) if y > np.float32(60) else y
    y = np.float32(-60) if y < np.float32(-60) else y
    exponent = np.floor(y + np.float32(0.5))
    r = (y - exponent) * np.float32(0.6931471805599453)
    high_order_terms = np.float32(1 / 6) + r * (
        np.float32(1 / 24) + r * (np.float32(1 / 120) + r * np.float32(1 / 720))
    )
    power = np.int32((np.int32(exponent) + 127) << 23).view(np.float32)
    return power * (ONE + r * (ONE + r * (np.float32(0.5) + r * high_order_terms)))


@inline
def log1p(x: Any) -> Any:
    """Compute log(1 + x) for x in [0, 1], from the series of 2 artanh(x / (2 + x))."""
    z = x / (np.float32(2) + x)
    s = z * z
    high_order_terms = np.float32(2 / 7) + s * (np.float32(2 / 9) + s * (np.float32(2 / 11) + s * np.float32(2 / 13)))
    return z * (np.float32(2) + s * (np.float32(2 / 3) + s * (np.float32(2 / 5) + s * high_order_terms)))
