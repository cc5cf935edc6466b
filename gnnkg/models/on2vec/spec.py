from pathlib import Path

from gnnkg.data.dataset import RELATION
from gnnkg.data.ontology import read_ontology
from gnnkg.models.on2vec.inference import On2VecInference
from gnnkg.models.on2vec.model import On2Vec
from gnnkg.models.on2vec.task import On2VecTask
from gnnkg.models.spec import ModelSpec

SPECS = [
    ModelSpec(
        "on2vec",
        On2Vec,
        task=On2VecTask,
        inference=On2VecInference,
        reader=read_ontology,
        recipes=Path(__file__).with_name("recipes.yaml"),
        positions=(RELATION,),
        metric="hits@1",
    )
]
