"""Local worker processes, and a Ray cluster on the loopback interface."""

import contextlib
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import write_file

import gnnkg
from gnnkg import InputError
from gnnkg.study.executors import ray_cluster
from gnnkg.study.results import Results

STUDY = "data: nations\nseeds: [0]\nset: {epochs: 2, hidden_channels: 8}\n"
CRASHING_PLUGIN = """
import os, pathlib, signal, gnnkg

@gnnkg.register("crashing")
class Crashing(gnnkg.DistMult):
    def query(self, head, relation):
        marker = pathlib.Path({marker!r})
        if not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return head * relation
"""
UNGUARDED_SCRIPT = """
import gnnkg

@gnnkg.register("mine")
class Mine(gnnkg.DistMult):
    def query(self, head, relation):
        return super().query(head, relation)

print("started")
print(gnnkg.run_study("s.yaml", "out", workers=2, device="cpu")[1:])
"""


def load_scores(directory):
    return {row["model"]: row["mrr"] for row in Results([directory]).rows.values()}


@pytest.fixture
def ray(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # use the loopback address
    ray = pytest.importorskip("ray")
    monkeypatch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
    # The API server contacts cloud metadata addresses even when usage statistics are disabled.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda node, **_: setattr(node, "_webui_url", None))
    return ray


@contextlib.contextmanager
def start_cluster(**options):
    from ray.cluster_utils import Cluster

    options = {"num_cpus": 1, "num_gpus": 0, "include_dashboard": False, "object_store_memory": 10**8} | options
    cluster = Cluster(True, head_node_args=options)
    try:
        yield cluster.address
    finally:
        cluster.shutdown()


@pytest.mark.slow
def test_workers_run_from_script_without_main_guard():
    write_file("s.yaml", STUDY + "models: [mine, distmult]")
    process = subprocess.run(
        [sys.executable, write_file("script.py", UNGUARDED_SCRIPT)], capture_output=True, text=True
    )
    assert process.stdout.splitlines() == ["started", "(2, 0, 0)"], process.stderr
    assert "Warning" not in process.stderr and "Traceback" not in process.stderr
    assert load_scores("out")["mine"] == load_scores("out")["distmult"]


@pytest.mark.slow
def test_crash_of_local_worker_fails_only_its_run(tmp_path):
    write_file("crashing.py", CRASHING_PLUGIN.format(marker=str(tmp_path / "crashed")))
    write_file("s.yaml", STUDY + "plugins: crashing.py\nmodels: [crashing, distmult, transe, complex]")
    assert gnnkg.run_study("s.yaml", "out", workers=2, device="cpu")[1:] == (3, 1, 0)


@pytest.mark.slow
def test_run_is_retried_after_ray_worker_is_killed(ray, tmp_path):
    write_file("crashing.py", CRASHING_PLUGIN.format(marker=str(tmp_path / "crashed")))
    write_file("s.yaml", STUDY + "plugins: crashing.py\nmodels: [crashing, distmult]")
    with start_cluster() as address:
        outcome = gnnkg.run_study("s.yaml", "out", ray=address, workers=None, device="cpu")
    assert Path("crashed").exists() and outcome[1:] == (2, 0, 0)
    assert load_scores("out")["crashing"] == load_scores("out")["distmult"]
    assert len([gnnkg.load(path).predict("uk", "embassy") for path in Path("out/runs").iterdir()]) == 2


@pytest.mark.slow
def test_run_fails_if_ray_keeps_killing_it_for_memory(ray, monkeypatch):
    monkeypatch.setenv("RAY_memory_usage_threshold", "0.001")
    monkeypatch.setenv("RAY_min_memory_free_bytes", "-1")
    with start_cluster() as address:
        outcome = gnnkg.run_study(write_file("s.yaml", STUDY + "models: distmult"), "out", ray=address, device="cpu")
    assert outcome[1:] == (0, 1, 0)
    assert next(iter(Results(["out"]).rows.values()))["error"].startswith("OutOfMemoryError")


@pytest.mark.slow
def test_cuda_study_does_not_run_on_cluster_without_gpu(ray, monkeypatch):
    monkeypatch.setattr(ray_cluster, "GPU_NODE_TIMEOUT", 1)
    with start_cluster() as address, pytest.raises(InputError, match="no GPU node after 1 s"):
        gnnkg.run_study(write_file("s.yaml", STUDY + "models: distmult"), "out", ray=address, device="cuda")
    assert not Path("out/runs").exists()


@pytest.mark.parametrize("error", [RuntimeError("Version mismatch\ndetails"), ConnectionError()])
def test_ray_connection_error_is_one_line(ray, cli, monkeypatch, error):
    def raise_error(*args, **kwargs):
        raise error

    monkeypatch.setattr(ray, "init", raise_error)
    output = cli("study", write_file("s.yaml", STUDY + "models: distmult"), "--ray", "mock", fails=True)
    assert output.splitlines()[-1].startswith("Error: Cannot connect to the Ray cluster at mock")
