"""Settings are constructor arguments: their names, defaults and constraints come from signatures."""

import contextlib
import dataclasses
import functools
import inspect
import json
import numbers
import os
import pkgutil
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, NamedTuple

import pydantic
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from gnnkg.errors import InputError

__all__ = ["Fraction", "NonNegativeFloat", "NonNegativeInt", "PositiveFloat", "PositiveInt"]

Fraction = Annotated[float, pydantic.Field(ge=0, lt=1)]
Reference = str | Callable[..., Any]  # `module:name` is imported on first use

_ADAPTER_CONFIG = pydantic.ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True, coerce_numbers_to_str=True)


@dataclasses.dataclass(frozen=True)
class ComponentFactory:
    """A component's constructor with its settings bound.

    Attributes:
        fallbacks: Values for the parameters that the component has and `settings` lacks.
    """

    reference: Reference
    settings: dict[str, Any]
    fallbacks: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def component(self) -> Any:
        return resolve(self.reference)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        parameters = get_parameters(self.component)
        settings = {name: value for name, value in self.fallbacks.items() if name in parameters} | self.settings
        for name in settings.keys() & parameters.keys():
            if not parameters[name].is_builtin:
                settings[name] = _restore_type(settings[name], parameters[name])
        return self.component(*args, **settings, **kwargs)


class Parameter(NamedTuple):
    default: Any
    annotation: Any
    is_builtin: bool  # declared by gnnkg, not by a plugin


def _restore_type(value: Any, parameter: Parameter) -> Any:
    """Convert a setting's JSON form to its annotated type. A default, such as None, need not have that type."""
    with contextlib.suppress(pydantic.ValidationError):
        return _get_adapter(parameter.annotation).validate_python(value)
    return value


def resolve(reference: Reference) -> Any:
    return pkgutil.resolve_name(reference) if isinstance(reference, str) else reference


def forwards_to[F: Callable[..., Any]](target: Callable[..., Any]) -> Callable[[F], F]:
    """Declare that a function passes its `**kwargs` to `target`, and therefore has the settings of `target` too."""

    def decorate(function: F) -> F:
        function.forwards_to = target  # type: ignore[attr-defined]
        return function

    return decorate


def validate_arguments[F: Callable[..., Any]](function: F) -> F:
    """Validate the arguments of a direct call that have `Literal` or `Annotated` constraints."""
    signature = inspect.signature(function)
    annotations = {name: p.annotation for name, p in signature.parameters.items() if _has_constraint(p.annotation)}

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        for name in annotations.keys() & bound.arguments.keys():
            bound.arguments[name] = convert_value(name, bound.arguments[name], annotations[name])
        return function(*bound.args, **bound.kwargs)

    return typing.cast(F, call)


def _has_constraint(annotation: Any) -> bool:
    origin = typing.get_origin(annotation)
    return origin in (Literal, Annotated) or any(map(_has_constraint, typing.get_args(annotation)))


def get_parameters(function: Callable[..., Any]) -> dict[str, Parameter]:
    """Return the parameters that have defaults. A constructor's `**kwargs` includes those of its base class."""
    owners: list[Any] = [function, getattr(function, "forwards_to", None)]
    if isinstance(function, type):
        owners = [base for base in function.__mro__ if "__init__" in vars(base)]
    parameters: dict[str, Parameter] = {}
    for owner in filter(None, owners):
        if owner.__module__.startswith(("torch", "builtins")):
            break
        declared = inspect.signature(vars(owner).get("__init__", owner), eval_str=True).parameters
        for name, parameter in declared.items():
            if parameter.default is not parameter.empty and name not in parameters:
                is_builtin = owner.__module__.startswith("gnnkg.")
                parameters[name] = Parameter(parameter.default, _get_annotation(parameter), is_builtin)
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in declared.values()):
            break
    return parameters


def _get_annotation(parameter: inspect.Parameter) -> Any:
    if parameter.annotation is not parameter.empty:
        return parameter.annotation
    return type(parameter.default) if isinstance(parameter.default, int | float | str) else Any


def convert_value(name: str, value: Any, annotation: Any) -> Any:
    """Convert `value`, which may be command-line text, to the annotated type, or raise `InputError`."""
    adapter = _get_adapter(annotation)
    messages: list[str] = []
    for candidate, strict in _iterate_interpretations(value):
        try:
            return adapter.validate_python(candidate, strict=strict)
        except pydantic.ValidationError as error:
            details = [
                detail
                for detail in error.errors()
                if detail["type"] not in ("sequence_str", "list_type", "tuple_type", "set_type")
            ]
            if not strict and not messages:
                messages = [detail["msg"].removeprefix("Input should ").partition(", unable")[0] for detail in details]
    raise InputError(f"{name} must {' or '.join(dict.fromkeys(messages)) or 'be a list'}, got {value!r}.")


def _get_adapter(annotation: Any) -> pydantic.TypeAdapter:
    # The representation distinguishes `int | str` from `str | int`, which compare equal.
    return _build_adapter(annotation, repr(annotation))


@functools.cache
def _build_adapter(annotation: Any, representation: str) -> pydantic.TypeAdapter:
    # A dataclass or pydantic model has its own configuration.
    is_structure = dataclasses.is_dataclass(annotation) or hasattr(annotation, "model_config")
    return pydantic.TypeAdapter(annotation, config=None if is_structure else _ADAPTER_CONFIG)


def _iterate_interpretations(value: Any) -> Iterator[tuple[Any, bool]]:
    """Yield each possible meaning of `value`, the most specific first, and whether to validate it strictly."""
    if isinstance(value, list | tuple):
        yield from _iterate_list_interpretations(value)
        return
    if not isinstance(value, str | numbers.Number | os.PathLike | None):
        yield value, False
        return
    text = str(value).strip()
    if text.lower() in ("none", "null"):
        yield None, True
    parsed = None
    with contextlib.suppress(ValueError):
        parsed = json.loads(text.lower() if isinstance(value, bool) else text)
        yield parsed, True
    yield text, False
    if isinstance(parsed, float | list | Mapping):
        yield parsed, False
    yield from _iterate_list_interpretations([item.strip() for item in text.strip("[]").split(",") if item])


def _iterate_list_interpretations(items: Iterable[Any]) -> Iterator[tuple[Any, bool]]:
    items = [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]
    yield items, False
    with contextlib.suppress(TypeError, ValueError):
        yield [json.loads(item) for item in items], False


def describe_validation_error(error: pydantic.ValidationError) -> str:
    """Describe the first error of a validated document in one line."""
    detail = error.errors()[0]
    key = ".".join(map(str, detail["loc"]))
    if detail["type"] == "missing":
        return f"missing key {key!r}"
    message = detail["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return f"{key} {message}".strip()
