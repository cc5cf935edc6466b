"""Models and components by name. A run directory stores only names, so opening one imports no code of its choice."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Iterable

import gnnkg.models
from gnnkg.config.schema import Reference
from gnnkg.errors import InputError, make_unknown_name_error
from gnnkg.models.encoder_decoder.spec import DECODERS, ENCODERS, make_encoder_decoder_spec
from gnnkg.models.spec import ModelSpec
from gnnkg.nn.decoders.base import Decoder
from gnnkg.nn.encoders.base import Encoder

PLUGIN_MODELS: dict[str, ModelSpec] = {}


def get_model_spec(name: str) -> ModelSpec:
    """Return the spec of `encoder+decoder`, of a decoder alone, or of a whole model."""
    if not isinstance(name, str):
        raise InputError("model must be a name such as 'compgcn+conve'. Give a class a name with `register`.")
    name = name.lower().replace(" ", "").strip().replace("conv-transe", "convtranse")
    encoder, _, decoder = name.rpartition("+")
    if decoder in DECODERS:
        if encoder and encoder not in ENCODERS:
            raise _make_unregistered_error("encoder", encoder, ENCODERS)
        return make_encoder_decoder_spec(encoder or "none", decoder)
    if encoder:
        raise _make_unregistered_error("decoder", decoder, DECODERS)
    if name in ENCODERS:
        raise InputError(f"{name} is an encoder, and needs a decoder, as in {name}+distmult.")
    if name in PLUGIN_MODELS:
        return PLUGIN_MODELS[name]
    # Some packages are slow to import, so the one with the model's name comes first.
    for package in sorted(_list_packages(), key=lambda package: package != name):
        if spec := _load_specs(package).get(name):
            return spec
    raise _make_unregistered_error("model", name, [*DECODERS, *list_whole_models()])


def list_whole_models() -> dict[str, ModelSpec]:
    """Return the spec of every model that is not an encoder with a decoder."""
    return {name: spec for package in _list_packages() for name, spec in _load_specs(package).items()} | PLUGIN_MODELS


def _list_packages() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(gnnkg.models.__path__) if module.ispkg]


@functools.cache
def _load_specs(package: str) -> dict[str, ModelSpec]:
    module = importlib.import_module(f"gnnkg.models.{package}.spec")
    return {spec.name: spec for spec in getattr(module, "SPECS", ())}


def _make_unregistered_error(category: str, name: str, known_names: Iterable[str]) -> InputError:
    return InputError(f"{make_unknown_name_error(category, name, known_names)} One of your own needs --plugin FILE.")


def register[T: type](name: str) -> Callable[[T], T]:
    """Register the decorated `Encoder` or `Decoder` class.

    Args:
        name: Its name within a model name, as in `name+distmult`.
    """

    def decorate(component: T) -> T:
        if not issubclass(component, Encoder | Decoder):
            raise InputError(f"{component.__name__} must subclass gnnkg.Encoder or gnnkg.Decoder.")
        table: dict[str, Reference] = ENCODERS if issubclass(component, Encoder) else DECODERS
        is_reserved = isinstance(table.get(name.lower()), str)
        _validate_name(name, is_reserved or (table is DECODERS and name.lower() in list_whole_models()))
        table[name.lower()] = component
        return component

    return decorate


def register_model(spec: ModelSpec) -> None:
    """Register a whole model, for `train`, studies and every command on its runs.

    Args:
        spec: The model's name, class and, optionally, its own task, reader and recipes.
    """
    reserved_names = {*ENCODERS, *DECODERS, *list_whole_models()} - PLUGIN_MODELS.keys()
    _validate_name(spec.name, spec.name.lower() in reserved_names)
    PLUGIN_MODELS[spec.name.lower()] = spec


def _validate_name(name: str, is_reserved: bool) -> None:
    if is_reserved or not name.replace("-", "_").isidentifier():
        raise InputError(f"name must be an identifier that is not built in, got {name!r}.")
