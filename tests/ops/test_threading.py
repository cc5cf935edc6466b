"""CPU kernels called from several threads."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numba
import torch

from gnnkg.ops import Dropout, Incidence, aggregate

torch.set_num_threads(2)
index = torch.randint(100, (2, 20_000))
incidence = Incidence(list(index), [100, 100])
x = torch.randint(10, (100, 256)).float()
expected = torch.zeros_like(x).index_add(0, index[0], x[index[1]])
barrier = Barrier(2, timeout=120)


def call_kernels(thread_index):
    for _ in range(50):
        barrier.wait()
        assert aggregate(incidence, x).equal(expected)
        assert Dropout(0.5)(torch.ones(10_000)).unique().tolist() == [0, 2]


with ThreadPoolExecutor(2) as executor:
    list(executor.map(call_kernels, range(2)))
print(numba.threading_layer())
"""


@pytest.mark.slow
def test_concurrent_kernel_calls_work_under_workqueue_layer():
    environment = os.environ | {"NUMBA_THREADING_LAYER": "workqueue", "NUMBA_NUM_THREADS": "2"}
    process = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr[-3000:]
    assert process.stdout.strip() == "workqueue"
