from pathlib import Path

from gnnkg.data.alignment import read_alignment
from gnnkg.data.dataset import TAIL
from gnnkg.models.cotsae.alignment import build_cotsae
from gnnkg.models.cotsae.inference import AlignmentInference
from gnnkg.models.cotsae.model import COTSAE
from gnnkg.models.cotsae.task import AlignmentTask
from gnnkg.models.spec import ModelSpec

SPECS = [
    ModelSpec(
        "cotsae",
        COTSAE,
        task=AlignmentTask,
        inference=AlignmentInference,
        build=build_cotsae,
        reader=read_alignment,
        recipes=Path(__file__).with_name("recipes.yaml"),
        positions=(TAIL,),
        metric="hits@1",
    )
]
