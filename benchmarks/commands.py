"""Time every command, and the Python call that does the same, on a small and a large graph.

python benchmarks/commands.py [MODEL] > benchmarks/cpu/commands.md
"""

import contextlib
import functools
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from measure import measure_seconds

import gnnkg
from gnnkg.data.statistics import describe_dataset
from gnnkg.pipeline.environment import describe_hardware
from gnnkg.study.report.sections import write_report
from gnnkg.study.tuning import tune
from gnnkg.training.device import choose_device
from gnnkg.visualization import plots

WARM_UP_DATA = "nations"
SMALL_DATA = "umls"
LARGE_DATA = "FB15k-237"
ONE_EPOCH = {"epochs": 1}
Case = tuple[list[str], Callable[[], Any]]


def iterate_cases(data: str, model: str) -> Iterator[Case]:
    """Yield each command with its Python call. Later ones read the files that earlier ones write."""
    dataset = gnnkg.read_facts(data)
    head, relation, tail = dataset.decode_triple(dataset.test[0]).values()
    query = ["--head", head, "--relation", relation]
    train_options = ["--model", model, "--set", "epochs=1"]
    load_run = functools.partial(gnnkg.load, "run")
    Path("one.yaml").write_text(f"{{data: {data}, models: [{model}], seeds: [0], set: {{epochs: 1}}}}")

    yield ["inspect", data], lambda: describe_dataset(gnnkg.read_facts(data))
    yield ["train", data, *train_options, "--out", "run"], lambda: gnnkg.train(data, model, "again", settings=ONE_EPOCH)
    yield ["evaluate", "run"], lambda: load_run().evaluate()
    yield ["predict", "run", *query], lambda: load_run().predict(head, relation)
    yield ["explain", "run", *query, "--tail", tail], lambda: load_run().explain(head, relation, tail)
    yield ["suggest", "run", "--relation", relation], lambda: load_run().suggest(relation)
    yield ["similar", "run", "--entity", head], lambda: load_run().similar(head)
    table_name = "rules" if model == "paths" else "embeddings"
    yield ["export", "run", "--what", table_name], lambda: load_run().tables(table_name)
    yield ["plot", "run"], lambda: plots.save_figure(plots.plot_curves(Path("run")), Path("curves.png"))
    yield ["study", "one.yaml", "--out", "study"], lambda: gnnkg.run_study("one.yaml")
    yield ["report", "study"], lambda: write_report(["study"])
    yield ["tune", data, *train_options, "--trials", "1"], lambda: tune(data, model, "search", 1, overrides=ONE_EPOCH)


def measure_commands(data: str, model: str) -> dict[str, list[float]]:
    seconds = {}
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        for arguments, call in iterate_cases(data, model):
            command = [sys.executable, "-m", "gnnkg", *arguments]
            run_command = functools.partial(subprocess.run, command, check=True, capture_output=True)
            seconds[arguments[0]] = [measure_seconds(run_command), measure_seconds(call)]
    return seconds


def main(model: str = "compgcn+conve") -> None:
    measure_commands(WARM_UP_DATA, model)  # imports, and compiles the kernels
    small_seconds = measure_commands(SMALL_DATA, model)
    large_seconds = measure_commands(LARGE_DATA, model)
    print(f"# Every command\n\nSeconds for `{model}` at one epoch, from `python benchmarks/commands.py`.")
    print(
        f"Each is one sample on {describe_hardware(choose_device())}. A command starts a process. A call opens the run"
    )
    print("afresh, but finds its modules imported; `export` returns its tables, and `study` writes no report.\n")
    print("| |", *(f"{data}, command | {data}, call |" for data in (SMALL_DATA, LARGE_DATA)))
    print("|---|---|---|---|---|")
    for name in small_seconds:
        print(f"| `{name}` |", *(f"{value:.2f} |" for value in small_seconds[name] + large_seconds[name]))


if __name__ == "__main__":
    main(*sys.argv[1:])
