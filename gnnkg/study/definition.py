"""The schema of a study's YAML file."""

from pathlib import Path
from typing import Annotated, Any

import pydantic
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from gnnkg.config.resolve import flatten_settings
from gnnkg.config.schema import convert_value, describe_validation_error
from gnnkg.config.yaml_files import read_yaml
from gnnkg.errors import InputError, make_unknown_name_error

BUNDLED_DIRECTORY = Path(__file__).with_name("definitions")


def parse_seeds(value: Any) -> list[int]:
    return convert_value("seeds", value, list[NonNegativeInt])


def _to_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value] if value else []


def _parse_size(value: Any, info: pydantic.ValidationInfo) -> int | None:
    return convert_value(str(info.field_name), value, PositiveInt | None)


type OneOrMany[T] = Annotated[list[T], BeforeValidator(_to_list)]
Overrides = Annotated[dict[str, Any], BeforeValidator(lambda value: flatten_settings(value or {}))]
Size = Annotated[int | None, BeforeValidator(_parse_size)]


class Axes(pydantic.BaseModel, extra="forbid"):
    """The factors whose product gives the cells."""

    models: OneOrMany[str] = []
    encoders: OneOrMany[str] = []
    decoders: OneOrMany[str] = []
    ablations: OneOrMany[str | list[str]] = []
    depths: OneOrMany[Size] = []
    pools: OneOrMany[Size] = []
    variants: Annotated[dict[str, Overrides], BeforeValidator(lambda value: value or {})] = {}


class Block(Axes):
    """An entry of `grid`. What it leaves out comes from the top level of the file."""

    overrides: Overrides = Field(default={}, alias="set")
    recipe: str | None = None
    seeds: Annotated[list[int] | None, BeforeValidator(parse_seeds)] = None


class StudyDefinition(Axes):
    data: OneOrMany[str] = []
    seeds: Annotated[list[int], BeforeValidator(parse_seeds)] = [0, 1, 2]
    plugins: OneOrMany[str] = []
    recipe: str = "fast"
    overrides: Overrides = Field(default={}, alias="set")
    blocks: OneOrMany[Block] = Field(default=[], alias="grid")
    trial_count: NonNegativeInt = Field(default=0, alias="tune")
    baseline: str | None = Field(default=None, alias="against")

    def list_blocks(self) -> list[Block]:
        """List the blocks, each with the top-level axes that it does not set."""
        return [
            block.model_copy(
                update={axis: getattr(self, axis) for axis in Axes.model_fields if axis not in block.model_fields_set}
            )
            for block in self.blocks or [Block()]
        ]


def find_definition(study: str | Path) -> Path:
    """Return the path of a YAML file, or of the bundled study with that name."""
    if Path(study).is_file():
        return Path(study)
    bundled = {path.stem: path for path in sorted(BUNDLED_DIRECTORY.glob("*.yaml"))}
    if str(study) not in bundled:
        raise make_unknown_name_error("study or file", str(study), bundled)
    return bundled[str(study)]


def read_definition(path: Path) -> StudyDefinition:
    try:
        return StudyDefinition.model_validate(read_yaml(path))
    except pydantic.ValidationError as error:
        raise InputError(f"{path}: {_describe_error(error)}") from error


def _describe_error(error: pydantic.ValidationError) -> str:
    detail = error.errors()[0]
    location = detail["loc"]
    if detail["type"] == "extra_forbidden":
        schema = Block if len(location) > 1 else StudyDefinition
        known_keys = [field.alias or name for name, field in schema.model_fields.items()]
        return str(make_unknown_name_error("study key", str(location[-1]), known_keys))
    if detail["type"] == "model_type":
        return f"each entry of grid must have keys such as `models: [...]`, got {detail['input']!r}."
    if detail["type"] == "value_error":
        return str(detail["ctx"]["error"])
    return f"{describe_validation_error(error)}, got {detail['input']!r}."
