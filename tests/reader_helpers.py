"""Tables and functions that the readers' tests share."""

import re
import shlex

import pytest

from gnnkg import InputError, read_facts

TREES = ["ash", "birch", "cedar", "elm", "fir", "oak"]
TREE_TRIPLES = [
    ("ash", "feeds", "birch"),
    ("birch", "shades", "cedar"),
    ("cedar", "feeds", "elm"),
    ("elm", "shades", "fir"),
    ("fir", "feeds", "oak"),
    ("oak", "shades", "ash"),
    ("ash", "feeds", "cedar"),
    ("birch", "shades", "fir"),
    ("cedar", "feeds", "ash"),
    ("elm", "shades", "cedar"),
]
FALSE_TRIPLES = [("ash", "shades", "ash"), ("oak", "feeds", "oak")]
TREE_PAIRS = {(head, "linked to", tail) for head, _, tail in TREE_TRIPLES}


def format_table(rows, header=None, separator=","):
    """Format `rows` as delimited text, below the space-separated names in `header`."""
    rows = [header.split(), *rows] if header else rows
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def read_with_advice(source, reader=read_facts, choice=0):
    """Read `source` with the options that its error message advises, and return the dataset and the message."""
    with pytest.raises(InputError) as error:
        reader(source)
    words = shlex.split(re.findall(r"add: (.*?)(?: ; |$)", str(error.value))[choice])
    options = list(zip(words[::2], words[1::2]))
    conditions = [value for option, value in options if option == "--where"]
    return reader(source, columns=dict(options).get("--columns"), where=conditions, train_on_all=True), str(error.value)
