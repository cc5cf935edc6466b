from pathlib import Path

from gnnkg.models.nbfnet.inference import NBFNetInference
from gnnkg.models.nbfnet.model import NBFNet
from gnnkg.models.nbfnet.task import NBFNetTask
from gnnkg.models.spec import ModelSpec, build_from_num_relations

SPECS = [
    ModelSpec(
        "nbfnet",
        NBFNet,
        task=NBFNetTask,
        inference=NBFNetInference,
        build=build_from_num_relations,
        recipes=Path(__file__).with_name("recipes.yaml"),
    )
]
