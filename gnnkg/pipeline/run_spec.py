"""Resolve a model name, a recipe and overrides to the complete settings of a run."""

import dataclasses
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pydantic_core

from gnnkg.config.ablations import ENCODER_ABLATIONS, parse_ablations
from gnnkg.config.recipes import apply_rules, get_graph_traits, read_recipe
from gnnkg.config.resolve import assign_settings, flatten_settings, get_setting_parameters, require_unambiguous
from gnnkg.config.schema import NonNegativeInt, convert_value
from gnnkg.config.settings import SOURCE_HASH, Settings, get_section
from gnnkg.data.dataset import Dataset
from gnnkg.errors import InputError
from gnnkg.models.spec import ModelSpec
from gnnkg.plugins import compute_source_hash
from gnnkg.registry import get_model_spec


@dataclasses.dataclass
class RunSpec:
    """A requested run. An override's key is `section.name`, or `name` if only one section has it."""

    model: ModelSpec
    ablation: tuple[str, ...]
    recipe: str
    seed: int
    overrides: dict[str, Any]

    @classmethod
    def create(
        cls,
        model: str,
        ablation: str | Iterable[str] | None = (),
        recipe: str | Path = "fast",
        seed: int = 0,
        overrides: Mapping[str, Any] | None = None,
    ) -> RunSpec:
        spec = get_model_spec(model)
        recipe_name, file_overrides = read_recipe(recipe)
        return cls(
            spec,
            parse_ablations(ablation, [*(ENCODER_ABLATIONS | spec.ablations)]) if ablation else (),
            recipe_name,
            convert_value("seed", seed, NonNegativeInt),
            flatten_settings(file_overrides) | flatten_settings(overrides or {}),
        )

    def get_data_settings(self) -> dict[str, Any]:
        """Return the overrides that are arguments of the model's reader."""
        return get_section(assign_settings(self.overrides, get_setting_parameters({"data": self.model.reader})), "data")

    def read_data(self, source: Any, **kwargs: Any) -> Dataset:
        return self.model.reader(source, **kwargs | self.get_data_settings())

    def resolve(self, data: Dataset) -> Settings:
        """Return every setting: constructor defaults, replaced by the recipe, replaced by the overrides."""
        traits = {**self.model.get_traits(), **get_graph_traits(data), "ablation": self.ablation}
        rules = self.model.get_rules(self.recipe)
        num_triples = len(data.get_target_triples())
        loss = apply_rules(self.recipe, rules, traits, num_triples).get("loss", self.model.task.default_loss)
        loss, parameters, explicit_settings = self.resolve_explicit(loss)
        recipe_settings = apply_rules(self.recipe, rules, traits | {"loss": [loss or ""]}, num_triples)
        recipe_parameters = {
            key: value for key, value in parameters.items() if self.model.accepts_recipe_value(key, value)
        }

        settings = {"model": self.model.name, "recipe": self.recipe, "seed": self.seed, "loss": loss}
        settings |= {key: parameter.default for key, parameter in parameters.items()}
        settings |= assign_settings(recipe_settings, recipe_parameters)
        return _to_json(settings) | explicit_settings

    def resolve_explicit(self, default_loss: str | None) -> ExplicitSettings:
        """Validate the overrides and the ablation, which need no data."""
        overrides = dict(self.overrides)
        loss = str(overrides.pop("loss", default_loss)) if default_loss else None
        parameters = get_setting_parameters(self.model.get_sections(loss))
        require_unambiguous(overrides, parameters, f"{self.model.name} with loss={loss}" if loss else self.model.name)
        settings = {"loss": loss} | assign_settings(overrides, parameters)
        if self.ablation:
            if not self.model.ablations:
                raise InputError(f"{self.model.name} has no ablations, got {self.ablation[0]!r}.")
            settings[self.model.ablation_key] = self.ablation
        if source_hash := compute_source_hash(self.model.get_plugin_classes()):
            settings[SOURCE_HASH] = source_hash
        return ExplicitSettings(loss, parameters, _to_json(settings))


class ExplicitSettings(NamedTuple):
    loss: str | None
    parameters: dict[str, Any]  # of every setting that the model has under that loss
    settings: Settings


def _to_json(settings: Settings) -> Settings:
    """Convert values to what they would be after saving and loading."""
    return pydantic_core.to_jsonable_python(settings, fallback=str)
