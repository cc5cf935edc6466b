"""One optimizer step: eager, compiled, or replayed as a CUDA graph."""

import contextlib
import functools
import gc
import types
import warnings
from collections.abc import Callable, Iterator
from typing import Literal

import torch
from torch import Tensor, nn

from gnnkg.ops.precision import use_matmul_precision
from gnnkg.training.seed import fork_seeded_rng

Precision = Literal["float32", "tf32", "bfloat16"]
WARM_UP_STEPS = 3  # run eagerly before capture, to build sort orders, kernels and optimizer state


class Step:
    """Runs the forward pass, the backward pass and the optimizer update. All batches must have the same shape.

    Args:
        compile_key: Steps with the same key share their compiled code.
    """

    def __init__(
        self,
        compute_loss: Callable[[Tensor], Tensor],
        model: nn.Module,
        optimizer: torch.optim.Optimizer,
        precision: Precision,
        use_compile: bool,
        use_cuda_graph: bool,
        compile_key: str | None = None,
    ) -> None:
        self.compute_loss = compute_loss
        self.model = model
        self.optimizer = optimizer
        self.precision = precision
        self.use_compile = use_compile
        self.use_cuda_graph = use_cuda_graph
        self.capturable = optimizer.defaults.get("capturable", False)
        self.compile_key = compile_key
        self.call_count = 0
        self.stream: torch.cuda.Stream | None = None
        self.cuda_graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, batch: Tensor) -> Tensor:
        self.call_count += 1
        if self.use_compile and self.call_count == 1:
            self._compile_loss(batch)
        if not self.use_cuda_graph:
            return self._run_eager(batch)
        with torch.cuda.device(batch.device):
            return self._warm_up(batch) if self.call_count <= WARM_UP_STEPS else self._replay_graph(batch)

    @property
    def is_fully_captured(self) -> bool:
        """Whether a call only replays a CUDA graph, and so uses no state that is global to the process."""
        return self.cuda_graph is not None and self.capturable

    def release_graph(self) -> None:
        """Destroy the CUDA graph. That frees its stream's cuBLAS workspace, which a later capture may share."""
        if self.cuda_graph is not None:
            self.optimizer.zero_grad()
            del self.static_loss
            self.cuda_graph = None

    def scale_learning_rates(self, factor: float) -> None:
        for group in self.optimizer.param_groups:
            lr = group["peak_lr"] * factor
            group["lr"] = group["lr"].fill_(lr) if self.capturable else lr

    def _run_eager(self, batch: Tensor) -> Tensor:
        loss = self._compute_gradients(self.compute_loss, batch)
        self.optimizer.step()
        return loss

    def _compute_gradients(self, function: Callable[[Tensor], Tensor], batch: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        with use_matmul_precision("ieee" if self.precision == "float32" else "tf32"):
            with torch.autocast(batch.device.type, torch.bfloat16, self.precision == "bfloat16", cache_enabled=False):
                loss = function(batch)
            loss.backward()
        return loss.detach()

    def _compile_loss(self, batch: Tensor) -> None:
        """Compile the loss. Buffers and random state are restored, so that resuming reproduces an uninterrupted run."""
        saved_buffers = [buffer.clone() for buffer in self.model.buffers()]
        compiled_loss = torch.compile(_wrap_in_new_code(self.compute_loss, self.compile_key), dynamic=False)
        with fork_seeded_rng(batch.device, 0):
            self._compute_gradients(self.compute_loss, batch)  # fills the graph's cache outside the compiled code
            try:
                self._compute_gradients(compiled_loss, batch)
                self.compute_loss = compiled_loss
            except torch._dynamo.exc.ShortenTraceback as error:  # any failure of the backend
                warnings.warn(f"Training without torch.compile: {str(error).splitlines()[0]}", stacklevel=2)
        for buffer, saved_buffer in zip(self.model.buffers(), saved_buffers):
            buffer.copy_(saved_buffer)

    @contextlib.contextmanager
    def _use_capture_stream(self) -> Iterator[None]:
        """Run the block on the caller's stream or, as the default stream cannot be captured, on one of its own."""
        caller_stream = torch.cuda.current_stream()
        if self.stream is None:
            self.stream = torch.cuda.Stream() if caller_stream == torch.cuda.default_stream() else caller_stream
        self.stream.wait_stream(caller_stream)
        with torch.cuda.stream(self.stream):
            yield
        caller_stream.wait_stream(self.stream)

    def _warm_up(self, batch: Tensor) -> Tensor:
        with self._use_capture_stream():
            loss = self._run_with_sync_check(batch) if self.call_count == WARM_UP_STEPS else self._run_eager(batch)
        if not self.use_cuda_graph:
            warnings.warn("Training without a CUDA graph: the step synchronizes, as `.item()` does.", stacklevel=2)
        return loss

    def _run_with_sync_check(self, batch: Tensor) -> Tensor:
        """Run a step, and disable capture if it synchronizes: a failed capture would corrupt the CUDA context."""
        previous_mode = torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(record=True, action="always") as caught_warnings:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                loss = self._compute_gradients(self.compute_loss, batch)
            finally:
                torch.cuda.set_sync_debug_mode(previous_mode)
        # torch reports a synchronization as a plain UserWarning.
        self.use_cuda_graph = not any("called a synchronizing" in str(warning.message) for warning in caught_warnings)
        self.optimizer.step()
        return loss

    def _capture_graph(self, batch: Tensor) -> torch.cuda.CUDAGraph:
        self.static_batch = batch.clone()
        self.optimizer.zero_grad()
        gc.collect()  # destroying an earlier run's CUDA graph during capture is a CUDA error
        free_bytes, total_bytes = torch.cuda.mem_get_info()
        if 2 * free_bytes < total_bytes:  # a capture cannot release cached memory, and doing so stalls every stream
            torch.cuda.empty_cache()
        graph = torch.cuda.CUDAGraph()
        with self._use_capture_stream():
            # `torch.cuda.graph` would synchronize the device, on which other runs may be replaying.
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                self.static_loss = self._compute_gradients(self.compute_loss, self.static_batch)
                if self.capturable:
                    self.optimizer.step()
            finally:
                graph.capture_end()
        return graph

    def _replay_graph(self, batch: Tensor) -> Tensor:
        if self.cuda_graph is None:
            self.cuda_graph = self._capture_graph(batch)
        self.static_batch.copy_(batch)
        self.cuda_graph.replay()
        if not self.capturable:
            self.optimizer.step()
        return self.static_loss


def _wrap_in_new_code(compute_loss: Callable[[Tensor], Tensor], key: str | None) -> Callable[[Tensor], Tensor]:
    """Wrap `compute_loss` in the code object of `key`, or in a new one.

    torch caches compilations by code object, and a study would exceed its recompilation limit for a single one.
    """

    def call(batch: Tensor) -> Tensor:
        return compute_loss(batch)

    code = call.__code__.replace() if key is None else _copy_code(call.__code__, key)
    return types.FunctionType(code, call.__globals__, closure=call.__closure__)


@functools.cache
def _copy_code(code: types.CodeType, key: str) -> types.CodeType:
    return code.replace()
