"""Knowledge-graph completion on PyTorch Geometric. Exports are imported on first use, so that startup is fast."""

import importlib
from typing import TYPE_CHECKING, Any

from gnnkg.version import __version__ as __version__

_MODULE_BY_EXPORT = {
    "InputError": "errors",
    "read_facts": "data.reader",
    "Dataset": "data.dataset",
    "Graph": "graph.graph",
    "Table": "nn.embedding",
    "CompGCNConv": "nn.conv.compgcn_conv",
    "RGCNConv": "nn.conv.rgcn_conv",
    "WGCNConv": "nn.conv.wgcn_conv",
    "NBFNetConv": "nn.conv.nbfnet_conv",
    "RelationalConv": "nn.conv.base",
    "takes_graph": "nn.component",
    "Encoder": "nn.encoders.base",
    "GCN": "nn.encoders.gcn",
    "Lookup": "nn.encoders.lookup",
    "LTE": "nn.encoders.lte",
    "RGCN": "nn.encoders.rgcn",
    "WGCN": "nn.encoders.wgcn",
    "CompGCN": "nn.encoders.compgcn",
    "Decoder": "nn.decoders.base",
    "TransE": "nn.decoders.transe",
    "DistMult": "nn.decoders.distmult",
    "ConvE": "nn.decoders.conve",
    "ConvTransE": "nn.decoders.conv_transe",
    "ComplEx": "nn.decoders.complex",
    "HAKE": "nn.decoders.hake",
    "ModE": "nn.decoders.mode",
    "RotatE": "nn.decoders.rotate",
    "LinkPredictor": "models.encoder_decoder.model",
    "Paths": "models.paths.model",
    "NBFNet": "models.nbfnet.model",
    "Typer": "models.hypergraph.typer",
    "MDistMult": "models.hypergraph.baselines",
    "MCP": "models.hypergraph.baselines",
    "HSimplE": "models.hypergraph.baselines",
    "HypE": "models.hypergraph.baselines",
    "On2Vec": "models.on2vec.model",
    "COTSAE": "models.cotsae.model",
    "register": "registry",
    "register_model": "registry",
    "ModelSpec": "models.spec",
    "TrainingTask": "training.task",
    "InferenceModel": "models.inference",
    "Evaluator": "evaluation.evaluator",
    "Run": "pipeline.run",
    "load": "pipeline.run",
    "train": "pipeline.train",
    "run_study": "study.runner",
}
__all__ = list(_MODULE_BY_EXPORT)

if TYPE_CHECKING:
    from gnnkg.data.dataset import Dataset as Dataset
    from gnnkg.data.reader import read_facts as read_facts
    from gnnkg.errors import InputError as InputError
    from gnnkg.evaluation.evaluator import Evaluator as Evaluator
    from gnnkg.graph.graph import Graph as Graph
    from gnnkg.models.cotsae.model import COTSAE as COTSAE
    from gnnkg.models.encoder_decoder.model import LinkPredictor as LinkPredictor
    from gnnkg.models.hypergraph.baselines import MCP as MCP
    from gnnkg.models.hypergraph.baselines import HSimplE as HSimplE
    from gnnkg.models.hypergraph.baselines import HypE as HypE
    from gnnkg.models.hypergraph.baselines import MDistMult as MDistMult
    from gnnkg.models.hypergraph.typer import Typer as Typer
    from gnnkg.models.inference import InferenceModel as InferenceModel
    from gnnkg.models.nbfnet.model import NBFNet as NBFNet
    from gnnkg.models.on2vec.model import On2Vec as On2Vec
    from gnnkg.models.paths.model import Paths as Paths
    from gnnkg.models.spec import ModelSpec as ModelSpec
    from gnnkg.nn.component import takes_graph as takes_graph
    from gnnkg.nn.conv.base import RelationalConv as RelationalConv
    from gnnkg.nn.conv.compgcn_conv import CompGCNConv as CompGCNConv
    from gnnkg.nn.conv.nbfnet_conv import NBFNetConv as NBFNetConv
    from gnnkg.nn.conv.rgcn_conv import RGCNConv as RGCNConv
    from gnnkg.nn.conv.wgcn_conv import WGCNConv as WGCNConv
    from gnnkg.nn.decoders.base import Decoder as Decoder
    from gnnkg.nn.decoders.complex import ComplEx as ComplEx
    from gnnkg.nn.decoders.conv_transe import ConvTransE as ConvTransE
    from gnnkg.nn.decoders.conve import ConvE as ConvE
    from gnnkg.nn.decoders.distmult import DistMult as DistMult
    from gnnkg.nn.decoders.hake import HAKE as HAKE
    from gnnkg.nn.decoders.mode import ModE as ModE
    from gnnkg.nn.decoders.rotate import RotatE as RotatE
    from gnnkg.nn.decoders.transe import TransE as TransE
    from gnnkg.nn.embedding import Table as Table
    from gnnkg.nn.encoders.base import Encoder as Encoder
    from gnnkg.nn.encoders.compgcn import CompGCN as CompGCN
    from gnnkg.nn.encoders.gcn import GCN as GCN
    from gnnkg.nn.encoders.lookup import Lookup as Lookup
    from gnnkg.nn.encoders.lte import LTE as LTE
    from gnnkg.nn.encoders.rgcn import RGCN as RGCN
    from gnnkg.nn.encoders.wgcn import WGCN as WGCN
    from gnnkg.pipeline.run import Run as Run
    from gnnkg.pipeline.run import load as load
    from gnnkg.pipeline.train import train as train
    from gnnkg.registry import register as register
    from gnnkg.registry import register_model as register_model
    from gnnkg.study.runner import run_study as run_study
    from gnnkg.training.task import TrainingTask as TrainingTask
else:

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_BY_EXPORT:
            raise AttributeError(f"module 'gnnkg' has no attribute {name!r}")
        return getattr(importlib.import_module(f"gnnkg.{_MODULE_BY_EXPORT[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
