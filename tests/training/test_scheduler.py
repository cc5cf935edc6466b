"""Runs that share a device."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from gnnkg import CompGCNConv, read_facts
from gnnkg.nn.component import takes_graph
from gnnkg.pipeline.fit import fit
from gnnkg.pipeline.run_spec import RunSpec
from gnnkg.training import scheduler
from gnnkg.training.scheduler import DeviceScheduler, get_device_time, release_device

DEVICES = ["cpu", pytest.param("cuda:0", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]


def train(name, model, seed, device, cache=None, ablation=(), **settings):
    data = read_facts("nations")
    run_spec = RunSpec.create(model, ablation, "fast", seed, {"epochs": 4, "hidden_channels": 16} | settings)
    return fit(data, run_spec.resolve(data), name, "nations", torch.device(device), cache=cache)


@pytest.mark.parametrize("device", DEVICES)
def test_concurrent_runs_equal_serial_runs(device):
    runs = [("compgcn+conve", 0, ()), ("compgcn+conve", 1, ()), ("rgcn+distmult", 0, "rat"), ("lte+transe", 0, ())]
    device_scheduler = DeviceScheduler(torch.device(device))
    cache = {}
    barrier = threading.Barrier(len(runs))

    def train_concurrently(index):
        model, seed, ablation = runs[index]
        with device_scheduler.run_job():
            with release_device():
                barrier.wait()
            return train(f"shared{index}", model, seed, device, cache, ablation, dropout=0.2)

    with ThreadPoolExecutor(len(runs)) as pool:
        concurrent_runs = list(pool.map(train_concurrently, range(len(runs))))
    for index, (model, seed, ablation) in enumerate(runs):
        expected = train(f"alone{index}", model, seed, device, None, ablation, dropout=0.2)
        assert [record["loss"] for record in concurrent_runs[index].log] == [record["loss"] for record in expected.log]
        assert concurrent_runs[index].result["test"] == expected.result["test"]


def test_random_state_survives_release():
    device_scheduler = DeviceScheduler(torch.device("cpu"))
    barrier = threading.Barrier(2)

    def draw(seed):
        with device_scheduler.run_job():
            torch.manual_seed(seed)
            with release_device():
                barrier.wait()
            return torch.rand(3)

    with ThreadPoolExecutor(2) as pool:
        for seed, values in enumerate(pool.map(draw, range(2))):
            assert torch.equal(values, torch.rand(3, generator=torch.Generator().manual_seed(seed)))


def test_time_is_divided_among_concurrent_jobs(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(scheduler.time, "perf_counter", lambda: now[0])
    device_scheduler = DeviceScheduler(torch.device("cpu"))
    with device_scheduler.run_job():
        start_time = get_device_time()
        now[0] += 2
        device_scheduler.advance_clock(+3)
        now[0] += 4
        device_scheduler.advance_clock(-3)
        assert get_device_time() - start_time == 2 + 4 / 4


def test_seeds_share_sort_orders_and_compiled_step(monkeypatch):
    plans = []
    compilations = []
    make_plan = CompGCNConv.plan
    monkeypatch.setattr(CompGCNConv, "plan", takes_graph(lambda *args: plans.append(1) or make_plan(*args)))
    compile = torch.compile

    def count_compilation(graph, inputs):
        compilations.append(1)
        return graph

    monkeypatch.setattr(torch, "compile", lambda function, **kw: compile(function, backend=count_compilation, **kw))
    cache = {}
    runs = [train(f"run{seed}", "compgcn+distmult", seed, "cpu", cache, compile=True, epochs=1) for seed in range(2)]
    assert (len(plans), len(compilations)) == (1, 1)
    expected = train("alone", "compgcn+distmult", 1, "cpu", compile=True, epochs=1)
    assert runs[1].log[0]["loss"] == expected.log[0]["loss"] != runs[0].log[0]["loss"]
