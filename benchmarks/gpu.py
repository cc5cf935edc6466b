"""Run everything that needs a GPU, most important first, within a time limit.

Progress is kept in committed files alone: `benchmarks/gpu/results.json` and the rows under `ablations/results`.
Run this again, on any GPU, to continue.
"""

import contextlib
import json
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from gnnkg.storage.directory import write_text
from gnnkg.version import __version__

ROOT = Path(__file__).parents[1]
FB = "FB15k-237"
WN = "WN18RR"
STEP_CASES = [
    *((FB, f"compgcn+{decoder}") for decoder in ("conve", "distmult", "transe")),
    (FB, "rgcn+distmult"),
    (FB, "wgcn+distmult"),
    *((FB, f"lte+{decoder}") for decoder in ("conve", "distmult", "transe")),
    (WN, "compgcn+conve"),
    (WN, "compgcn+transe"),
]
# Precision, and whether to compile. The first is the default under the paper's recipe.
STEP_MODES = [("float32", True), ("bfloat16", True), ("float32", False), ("tf32", False), ("bfloat16", False)]
# A run under the paper's recipe takes minutes and saves its row only at the end, so such runs go one at a time.
STUDIES = [
    (ROOT / "ablations" / "fb15k-237-paper.yaml", ["--workers", "1"]),
    (ROOT / "ablations" / "recipe-bridge.yaml", []),
    (Path("gcn"), []),
]
GPU_TESTS = "triton or cuda or synchronizing or offsets"
SHUTDOWN_SECONDS = 10


def list_stages(root: Path, tiny: bool) -> Iterator[tuple[str, list[str]]]:
    """Yield each stage's name and the arguments of its Python process."""
    yield "tests", ["-m", "pytest", "-q", str(ROOT / "tests"), "-k", "test_only_sections" if tiny else GPU_TESTS]
    yield "steps", [__file__, "--root", str(root), "--steps-only", *(["--tiny"] if tiny else [])]
    for study, options in STUDIES[:1] if tiny else STUDIES:
        if tiny:
            options = [*options, "--data", "nations", "--set", "epochs=1", "--set", "precision=float32"]
        output_directory = root / "ablations" / "results" / study.stem
        yield study.stem, ["-m", "gnnkg", "study", str(study), "--out", str(output_directory), *options]


def read_results(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.exists() else {"completed": [], "steps": {}}


def write_results(path: Path, results: dict[str, Any]) -> None:
    write_text(path, json.dumps(results, indent=1) + "\n")


def measure_steps(path: Path, tiny: bool) -> None:
    """Time the steps that `path` lacks, all in one process, as starting one takes longer than a timing."""
    import cases
    from timing import make_one_layer_settings

    from gnnkg.pipeline.environment import describe_environment
    from gnnkg.training.device import choose_device

    results = read_results(path)
    environment = describe_environment(choose_device())
    for precision, use_compile in STEP_MODES[2:3] if tiny else STEP_MODES:
        for data, model in [("nations", "compgcn+distmult")] if tiny else STEP_CASES:
            name = f"{data} {model} {precision} {'compiled' if use_compile else 'eager'}"
            if name not in results["steps"]:
                settings = make_one_layer_settings(*model.split("+")) | {"precision": precision, "compile": use_compile}
                record = cases.measure_step(data, model, "paper", settings, validation_count=None)
                results["steps"][name] = record | {key: environment[key] for key in ("hardware", "torch")}
                write_results(path, results)


def run_until(deadline: float, arguments: list[str]) -> int | None:
    """Return the exit status of a Python process, or None if it was interrupted at `deadline`."""
    with subprocess.Popen([sys.executable, *arguments]) as process:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.wait(deadline - time.monotonic())
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(SHUTDOWN_SECONDS)
        process.kill()
    return None


@click.command(help=__doc__)
@click.option("--seconds", type=click.IntRange(SHUTDOWN_SECONDS + 1), default=540, show_default=True)
@click.option("--root", type=Path, default=ROOT, help="The directory that holds benchmarks/gpu and ablations/results.")
@click.option("--tiny", is_flag=True, help="Try each kind of stage on a tiny graph. Use it with another --root.")
@click.option("--steps-only", is_flag=True, hidden=True)
def main(seconds: int, root: Path, tiny: bool, steps_only: bool) -> None:
    if tiny and root == ROOT:
        raise click.UsageError("--tiny needs a --root other than the checkout, whose results it would mix with.")
    path = root / "benchmarks" / "gpu" / "results.json"
    if steps_only:
        measure_steps(path, tiny)
        return
    deadline = time.monotonic() + seconds - SHUTDOWN_SECONDS
    for name, arguments in list_stages(root, tiny):
        stage_key = f"{name} {__version__}"
        if stage_key not in read_results(path)["completed"]:
            status = run_until(deadline, arguments)
            if status is None:
                click.echo(f"{name}: out of time. Run this again to continue.")
                return
            if status:
                raise click.ClickException(f"{name} failed with exit status {status}.")
            results = read_results(path)
            write_results(path, results | {"completed": [*results["completed"], stage_key]})
        click.echo(f"{name}: done")


if __name__ == "__main__":
    main()
