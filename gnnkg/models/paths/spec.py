from pathlib import Path

from gnnkg.models.paths.inference import PathsInference
from gnnkg.models.paths.model import Paths
from gnnkg.models.paths.task import PathsTask
from gnnkg.models.spec import ModelSpec, build_from_num_relations

SPECS = [
    ModelSpec(
        "paths",
        Paths,
        task=PathsTask,
        inference=PathsInference,
        build=build_from_num_relations,
        recipes=Path(__file__).with_name("recipes.yaml"),
    )
]
