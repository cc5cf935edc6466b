import json
import os
from pathlib import Path

import pytest
import torch
from helpers import QUICK_SETTINGS

import gnnkg
import gnnkg.nn.pyg  # on torch 2.16, tests can import PyG only after this
from gnnkg.cli import main
from gnnkg.models.encoder_decoder.spec import DECODERS, ENCODERS
from gnnkg.plugins import PLUGIN_PATHS
from gnnkg.registry import PLUGIN_MODELS

if not torch.cuda.is_available():
    os.environ.setdefault("TRITON_INTERPRET", "1")
if "PYTEST_XDIST_WORKER" in os.environ:
    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def isolate_test(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    registries = [(table, table.copy()) for table in (ENCODERS, DECODERS, PLUGIN_MODELS)]
    yield
    for table, original in registries:
        table.clear()
        table.update(original)
    PLUGIN_PATHS.clear()


def get_env_directory(variable):
    if variable not in os.environ:
        pytest.skip(f"${variable} is not set")
    return Path(os.environ[variable])


@pytest.fixture
def golden():
    return lambda name: json.loads((get_env_directory("GNNKG_GOLDEN") / f"{name}.json").read_text())


@pytest.fixture
def real_data():
    return get_env_directory("GNNKG_DATA")


@pytest.fixture
def cli(capsys):
    """A function that runs a command in this process, and returns its stdout or, with `fails`, its stderr."""

    def run_command(*arguments, fails=False):
        capsys.readouterr()
        if not fails:
            main([str(argument) for argument in arguments])
            return capsys.readouterr().out
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        assert exit_info.value.code != 0
        return capsys.readouterr().err

    return run_command


@pytest.fixture(scope="session")
def nations(tmp_path_factory):
    return gnnkg.train("nations", "compgcn+distmult", tmp_path_factory.mktemp("runs") / "nations", **QUICK_SETTINGS)
