"""Reader arguments when a directory already holds a run."""

from pathlib import Path

import pytest
from helpers import QUICK_SETTINGS, write_file

import gnnkg
from gnnkg import InputError


@pytest.fixture
def run():
    rows = "".join(f"e{n},r,e{(n + step) % 12},{step}\n" for n in range(12) for step in (1, 2, 3, 5))
    write_file("g.csv", "head,relation,tail,weight\n" + rows)
    write_file("n.csv", "id,name,type\n" + "".join(f"e{n},Entity {n},Thing\n" for n in range(12)))
    return gnnkg.train("g.csv", "distmult", "run", nodes="n.csv", where="weight<5", **QUICK_SETTINGS)


@pytest.mark.parametrize("data", ["g.csv", None])
def test_omitted_reader_arguments_come_from_the_saved_run(run, data):
    Path("run/result.json").unlink()
    resumed = gnnkg.train(data, out="run", progress=False)
    assert resumed.result["test"] == run.result["test"]
    assert (resumed.data.labels["e3"], resumed.data.entity_types["e3"]) == ("Entity 3", ["Thing"])


@pytest.mark.parametrize("data", ["g.csv", None])
@pytest.mark.parametrize("options", [{"split_by": "weight"}, {"where": "weight<3"}, {"targets": "r"}])
def test_other_reader_arguments_are_rejected(run, data, options):
    with pytest.raises(InputError, match="holds another run"):
        gnnkg.train(data, out="run", progress=False, **options)
