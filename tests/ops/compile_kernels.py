"""Compile every Triton kernel launch for sm_90, without a GPU, and print the number of binaries."""

import re
import subprocess
import tempfile
from pathlib import Path

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime.jit import create_function_from_signature

from gnnkg.ops import Incidence
from gnnkg.ops.gpu import aggregate, largest, pairwise, row_adam
from gnnkg.ops.reductions import ABS, NORM, SIGMOID, SQUARE, SUM

BACKEND = make_backend(GPUTarget("cuda", 90, 32))
binary_hashes = set()


class CompileOnlyKernel:
    def __init__(self, kernel):
        self.kernel = kernel

    def __getitem__(self, grid):
        return self.compile

    def compile(self, *arguments, **keywords):
        # Arguments are bound and specialized as at a real launch.
        bind = create_function_from_signature(self.kernel.signature, self.kernel.params, BACKEND)
        options, types, constants, hints = self.kernel._pack_args(BACKEND, keywords, *bind(*arguments, **keywords))
        binary = triton.compile(ASTSource(self.kernel, types, constants, hints), BACKEND.target, vars(options))
        assert binary.asm["cubin"] and "atom." not in binary.asm["ptx"]
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(binary.asm["cubin"])
            usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True)
        spilled_bytes = int(re.search(r"STACK:(\d+)", usage)[1])
        # TransE's one-warp tile, which was chosen by GPU benchmarks, uses every register for accumulators.
        max_spilled_bytes = 64 if (self.kernel.__name__, keywords.get("num_warps")) == ("all_pairs_kernel", 1) else 0
        assert spilled_bytes <= max_spilled_bytes, f"{constants} spills registers: {usage}"
        binary_hashes.add(binary.hash)


aggregate.segment_kernel = CompileOnlyKernel(aggregate.segment_kernel)
for name in ("all_pairs_kernel", "indexed_pairs_kernel", "gradient_kernel"):
    setattr(pairwise, name, CompileOnlyKernel(getattr(pairwise, name)))

largest.max_kernel = CompileOnlyKernel(largest.max_kernel)
largest.max_gradient_kernel = CompileOnlyKernel(largest.max_gradient_kernel)

row_adam.row_adam_kernel = CompileOnlyKernel(row_adam.row_adam_kernel)
for num_channels in 200, 2000:
    row_adam.update_nonzero_rows(*torch.ones(4, 3, num_channels), torch.ones(5))

incidence = Incidence(list(torch.randint(5, (3, 9))), [5] * 3)
edges = incidence.sorted_edges[0]
edge_id = incidence.permutations[0]
table = torch.ones(5, 2048)
largest.compute_max_gradient(*largest.compute_max(table, table, edges, edge_id), table, edges, edge_id)
for b in torch.ones(5, 200), None:
    aggregate.sum_messages(torch.ones(5, 200), b, edges)
for kind, window, has_shift, has_scale, num_queries, index in [
    (ABS, 1, True, False, 256, None),
    (SUM, 1, False, True, 3, torch.zeros(3, 1, dtype=torch.long)),
    (SIGMOID, 2, True, True, 3, torch.zeros(3, 40, dtype=torch.long)),
    (SQUARE, 1, True, True, 1, None),
    (NORM, 2, True, False, 256, None),
    (ABS, 2, False, True, 256, None),
    (SQUARE, 1, True, True, 256, None),
]:
    rows = torch.ones(num_queries, window, 200)
    inputs = kind, rows if has_shift else None, rows if has_scale else None, torch.ones(300, window, 200), index
    pairwise.backward(*inputs, pairwise.forward(*inputs))
print(len(binary_hashes))
