"""YAML files of settings."""

from pathlib import Path
from typing import Any

import yaml

from gnnkg.errors import InputError


class _StringLoader(yaml.BaseLoader):
    """Loads every scalar as a string, so that a relation named `no` or `007` survives, and rejects duplicate keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        keys = [key.value for key, _ in node.value]
        for key, _ in node.value:
            if keys.count(key.value) > 1:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.load(path.read_bytes(), _StringLoader)
    except yaml.MarkedYAMLError as error:
        line_number = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line_number}: {error.problem}.") from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not UTF-8 text.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold lines of the form `name: value`.")
    return content
