"""Conversion of setting values to their annotated types."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pytest

from gnnkg import InputError
from gnnkg.config.resolve import flatten_settings
from gnnkg.config.schema import Fraction, PositiveFloat, PositiveInt, convert_value


@pytest.mark.parametrize(
    "annotation, value, expected",
    [
        (int | str, "auto", "auto"),
        (int | str, "5", 5),
        (Annotated[int, "doc"], "3", 3),
        (dict[str, float], {"a": "1"}, {"a": 1.0}),
        (dict[str, int], '{"a": 1}', {"a": 1}),
        (PositiveInt, "1e3", 1000),
        (PositiveInt, np.int64(4), 4),
        (PositiveInt | None, "None", None),
        (PositiveFloat, 1, 1.0),
        (PositiveFloat, ".5", 0.5),
        (bool, "no", False),
        (bool, np.True_, True),
        (str, "007", "007"),
        (str, 7, "7"),
        (str | None, Path("a.csv"), "a.csv"),
        (Literal[1, 2], "2", 2),
        (Literal["none", "degree"], "none", "none"),
        (Literal["gcn"] | None, "none", None),
        (Sequence[str] | None, "1,2,3", ["1", "2", "3"]),
        (Sequence[str] | None, "12", ["12"]),
        (Sequence[str], (1, Path("b")), ["1", "b"]),
        (Sequence[Literal["norm", "tanh"]], "[norm, tanh]", ["norm", "tanh"]),
        (Sequence[Literal["norm", "tanh"]], "", []),
        (list[int], "0", [0]),
        (list[int], range(2), [0, 1]),
        (Any, 0.5, 0.5),
    ],
)
def test_value_is_converted(annotation, value, expected):
    converted = convert_value("x", value, annotation)
    assert converted == expected
    assert type(converted) is type(expected)


@pytest.mark.parametrize(
    "annotation, value, constraint",
    [
        (PositiveInt, "0", "be greater than 0"),
        (PositiveInt, 1.5, "be a valid integer"),
        (PositiveInt, True, "be a valid integer"),
        (PositiveFloat, "nan", "be a finite number"),
        (Fraction, 1, "be less than 1"),
        (bool, "maybe", "be a valid boolean"),
        (Literal["sum", "pna"], "max", "be 'sum' or 'pna'"),
        (Sequence[Literal["norm", "tanh"]], "norm,relu", "be 'norm' or 'tanh'"),
        (list[int], "1,x", "be a valid integer"),
    ],
)
def test_error_names_parameter_constraint_and_value(annotation, value, constraint):
    with pytest.raises(InputError) as error:
        convert_value("x", value, annotation)
    assert str(error.value) == f"x must {constraint}, got {value!r}."


def test_only_sections_are_flattened():
    settings = {"encoder": {"dropout": 0.1, "weights": {"a": 1}}, "scales": {"b": 2}}
    assert flatten_settings(settings) == {"encoder.dropout": 0.1, "encoder.weights": {"a": 1}, "scales": {"b": 2}}
