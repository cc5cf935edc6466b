from pathlib import Path

from torch import nn

from gnnkg.data.reader import read_tuples
from gnnkg.models.hypergraph.baselines import MCP, HSimplE, HypE, MDistMult
from gnnkg.models.hypergraph.inference import HypergraphInference
from gnnkg.models.hypergraph.task import HypergraphTask
from gnnkg.models.hypergraph.typer import Typer
from gnnkg.models.spec import ModelSpec
from gnnkg.training.context import ModelContext


def _build_model(context: ModelContext) -> nn.Module:
    return context.components["model"](context.data.num_entities, context.data.get_arities().tolist())


SPECS = [
    ModelSpec(
        name,
        model,
        task=HypergraphTask,
        inference=HypergraphInference,
        build=_build_model,
        reader=read_tuples,
        recipes=Path(__file__).with_name("recipes.yaml"),
    )
    for name, model in {"typer": Typer, "m-distmult": MDistMult, "m-cp": MCP, "hsimple": HSimplE, "hype": HypE}.items()
]
