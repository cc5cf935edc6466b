"""Workers on a Ray cluster. Data, plugins and run directories are sent with each task, so no disk is shared."""

import contextlib
import re
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path
from types import ModuleType

from gnnkg.errors import InputError, import_extra
from gnnkg.logs import logger
from gnnkg.plugins import PLUGIN_PATHS, load_plugin
from gnnkg.storage.directory import write_bytes
from gnnkg.storage.run_directory import RESULT_FILE
from gnnkg.storage.study_files import Row
from gnnkg.study.executors.worker import Worker, WorkerLostError, run_job
from gnnkg.study.job import Job

Files = dict[str, bytes]  # content by file name
GPU_NODE_TIMEOUT = 600.0  # seconds


@contextlib.contextmanager
def start_ray_workers(
    address: str, device: str | None, worker_count: int | None, timeout: float
) -> Iterator[list[Worker]]:
    """Connect to a cluster, and yield its workers.

    Args:
        device: `cpu` or `cuda`. The default is `cuda` if the cluster has a GPU.
        worker_count: The default is the number of GPUs, or of CPUs.
        timeout: The seconds left for the study, which limit the wait for a GPU node.
    """
    if device and not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise InputError(f"device must be 'cpu' or 'cuda' on a Ray cluster, got {device!r}.")
    ray = import_extra("ray", "ray")
    try:
        ray.init(address, log_to_driver=False, logging_level="ERROR")
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise InputError(f"Cannot connect to the Ray cluster at {address}: {_get_first_line(error)}") from error
    try:
        has_gpu = "GPU" in ray.cluster_resources()
        uses_gpu = device.startswith("cuda") if device else has_gpu
        if uses_gpu and not has_gpu:
            _wait_for_gpu_node(ray, address, min(timeout, GPU_NODE_TIMEOUT))
        resource = "GPU" if uses_gpu else "CPU"
        worker_count = worker_count or max(1, int(ray.cluster_resources().get(resource, 0)))
        logger.info(f"Running on {resource}s of the Ray cluster, {worker_count} at a time.")
        yield [_make_worker(ray, uses_gpu)] * worker_count
    finally:
        ray.shutdown()


def _wait_for_gpu_node(ray: ModuleType, address: str, timeout: float) -> None:
    """Request a GPU, which makes an autoscaling cluster start a node, and wait until it is granted."""
    logger.info(f"The Ray cluster has no GPU node. Waiting up to {timeout:.0f} s for one.")
    ready, _ = ray.wait([ray.remote(num_gpus=1)(lambda: None).remote()], timeout=max(timeout, 0))
    if not ready:
        raise InputError(
            f"device is 'cuda', but the Ray cluster at {address} had no GPU node after {timeout:.0f} s. "
            "Add one, or pass --device cpu."
        )


def _make_worker(ray: ModuleType, uses_gpu: bool) -> Worker:
    # A GPU process runs one task, because it would keep its first device and any CUDA error.
    gpu_options = {"num_gpus": 1, "max_calls": 1} if uses_gpu else {}
    # With any other `max_retries`, Ray retries a task that its memory monitor kills without limit.
    task = ray.remote(num_cpus=1, max_retries=0, **gpu_options)(_run_remote_job)
    plugins = {f"{index}-{path.name}": path.read_bytes() for index, path in enumerate(PLUGIN_PATHS)}

    def submit_job(job: Job, output_directory: Path, timeout: float) -> Future:
        future: Future = Future()

        def collect_result(reply: Future) -> None:
            try:
                row, files = reply.result()
                _write_files(files, output_directory)
                future.set_result(row)
            except ray.exceptions.RayTaskError as error:
                future.set_exception(error)
            except ray.exceptions.RayError as error:
                future.set_exception(WorkerLostError(f"{type(error).__name__}: {_get_first_line(error)}"))
            except Exception as error:
                future.set_exception(error)

        reference = task.remote(job, _read_files(output_directory), plugins, timeout, "cuda" if uses_gpu else "cpu")
        reference.future().add_done_callback(collect_result)
        return future

    return submit_job


def _get_first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _run_remote_job(job: Job, files: Files, plugins: Files, timeout: float, device: str) -> tuple[Row | None, Files]:
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        _write_files(plugins, root)
        for name in plugins:
            load_plugin(root / name)
        _write_files(files, root / "run")
        return run_job(job, root / "run", timeout, device), _read_files(root / "run")


def _read_files(directory: Path) -> Files:
    return {path.name: path.read_bytes() for path in directory.glob("[!.]*") if path.is_file()}


def _write_files(files: Files, directory: Path) -> None:
    """Write the manifest first and the result last, so that an interruption leaves a valid directory."""
    for name in sorted(files, key=lambda name: (name == RESULT_FILE, not name.endswith(("run.json", "search.json")))):
        write_bytes(directory / Path(name).name, files[name])
    if RESULT_FILE in files:
        for stale_name in _read_files(directory).keys() - files.keys():
            (directory / stale_name).unlink()
