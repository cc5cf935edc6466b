"""Match a user's setting names to constructor parameters."""

from collections.abc import Iterable, Mapping
from typing import Any

from gnnkg.config.schema import Parameter, Reference, convert_value, get_parameters, resolve
from gnnkg.config.settings import SECTIONS, Settings
from gnnkg.errors import InputError, make_unknown_name_error

INTERNAL_SETTINGS = {"data.any_arity", "data.trained_on", "encoder.ablation", "model.ablation"}
RUN_OPTIONS = ("model", "recipe", "seed", "ablation", "device")
Parameters = Mapping[str, Parameter]  # by `section.name`


def flatten_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Convert `{section: {name: value}}` to `{"section.name": value}`. Any other mapping is a setting's value."""
    if not isinstance(settings, Mapping):
        raise InputError(f"Settings must have the form `name: value`, got {settings!r}.")
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if key in SECTIONS and isinstance(value, Mapping):
            flat |= {f"{key}.{name}": section_value for name, section_value in value.items()}
        else:
            flat[str(key)] = value
    return flat


def get_setting_parameters(sections: Mapping[str, Reference]) -> dict[str, Parameter]:
    """Return the parameters of each section's component that are settings."""
    parameters = {
        f"{section}.{name}": parameter
        for section, component in sections.items()
        for name, parameter in get_parameters(resolve(component)).items()
    }
    return {key: parameter for key, parameter in parameters.items() if key not in INTERNAL_SETTINGS}


def match_keys(key: str, full_keys: Iterable[str]) -> list[str]:
    """Return the `section.name` keys that `key` names, with or without its section."""
    return [full_key for full_key in full_keys if key in (full_key, full_key.partition(".")[2])]


def require_unambiguous(keys: Iterable[str], parameters: Parameters, model_name: str | None = None) -> None:
    """Raise `InputError` unless each key names exactly one parameter."""
    for key in keys:
        if key in RUN_OPTIONS:
            raise InputError(f"{key} is an option of its own, not a setting: use --{key}.")
        matches = match_keys(key, parameters)
        if not matches:
            names = parameters if "." in key else ["loss", *(full_key.partition(".")[2] for full_key in parameters)]
            error = make_unknown_name_error("setting", key, names)
            raise InputError(f"{error} This is for {model_name}.") if model_name else error
        if len(matches) > 1:
            raise InputError(f"The setting {key!r} could be {' or '.join(matches)}. Use the qualified name.")


def assign_settings(values: Mapping[str, Any], parameters: Parameters) -> Settings:
    """Convert each value for the parameters that its key names, ignoring keys that name none."""
    return {
        full_key: convert_value(key, value, parameters[full_key].annotation)
        for key, value in values.items()
        for full_key in match_keys(key, parameters)
    }
