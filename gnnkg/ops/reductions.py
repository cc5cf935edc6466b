"""The reductions of `pairwise`, and the integer codes that kernels take."""

from typing import Literal

Reduction = Literal["sum", "abs", "sigmoid", "square", "norm"]
SUM, ABS, SIGMOID, SQUARE, NORM = range(5)  # codes from SQUARE upward square each term
REDUCTION_CODES = {"sum": SUM, "abs": ABS, "sigmoid": SIGMOID, "square": SQUARE, "norm": NORM}
