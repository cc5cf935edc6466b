"""The spec of any encoder with any decoder."""

import dataclasses
from pathlib import Path

from gnnkg.config.recipes import Traits
from gnnkg.config.schema import Parameter, Reference
from gnnkg.models.encoder_decoder.inference import EncoderDecoderInference
from gnnkg.models.encoder_decoder.model import LinkPredictor
from gnnkg.models.encoder_decoder.task import EncoderDecoderTask
from gnnkg.models.spec import ModelSpec
from gnnkg.training.context import ModelContext

# Built-in components are references, so that predicting from saved embeddings does not import PyG.
ENCODERS: dict[str, Reference] = {"none": "gnnkg:Lookup"}
ENCODERS |= {name.lower(): f"gnnkg:{name}" for name in ("LTE", "RGCN", "WGCN", "CompGCN")}
DECODERS: dict[str, Reference] = {
    name.lower(): f"gnnkg:{name}"
    for name in ("TransE", "DistMult", "ConvE", "ConvTransE", "ComplEx", "HAKE", "ModE", "RotatE")
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class EncoderDecoderSpec(ModelSpec):
    encoder: Reference
    decoder: Reference

    ablation_section = "encoder"
    supports_warm_start = True
    supports_concurrency = True

    @property
    def components(self) -> dict[str, Reference]:
        return {"encoder": self.encoder, "decoder": self.decoder}

    def get_traits(self) -> Traits:
        return {"encoder": _find_names(self.encoder, ENCODERS), "decoder": _find_names(self.decoder, DECODERS)}

    def accepts_recipe_value(self, key: str, parameter: Parameter) -> bool:
        """A plugin's own arguments keep their defaults, except its dimension, which a fair comparison must fix."""
        return parameter.is_builtin or key == "encoder.hidden_channels"


def make_encoder_decoder_spec(encoder: str, decoder: str) -> EncoderDecoderSpec:
    return EncoderDecoderSpec(
        f"{encoder}+{decoder}".removeprefix("none+"),
        LinkPredictor,
        encoder=ENCODERS[encoder],
        decoder=DECODERS[decoder],
        task=EncoderDecoderTask,
        inference=EncoderDecoderInference,
        build=_build_link_predictor,
        recipes=Path(__file__).with_name("recipes.yaml"),
    )


def _build_link_predictor(context: ModelContext) -> LinkPredictor:
    encoder = context.components["encoder"](context.data.num_entities, context.data.num_relations)
    return LinkPredictor(encoder, context.components["decoder"](encoder.hidden_channels))


def _find_names(component: Reference, registry: dict[str, Reference]) -> list[str]:
    """Return the name of a built-in component, or those of the built-in base classes of a plugin."""
    references = [component]
    if isinstance(component, type):
        references = [f"gnnkg:{base.__name__}" for base in component.__mro__ if base.__module__.startswith("gnnkg.")]
    return [name for name, reference in registry.items() if reference in references]
