"""Tables of random text are read verbatim, or raise `InputError`."""

import random

import pandas as pd
import pytest
from helpers import decode_triples, write_file

from gnnkg import InputError, read_facts

CELLS = ["ash", "birch", "cedar", "elm", "fir", "oak", "head", "tail", "relation", "type", "split", "train"]
CELLS += ["0", "1", "-1", "0,5", "²", '"', "#", "# a", "", " ", "\n"]


@pytest.mark.parametrize("seed", range(4))
def test_random_text_gives_verbatim_names_or_input_error(seed):
    rng = random.Random(seed)
    for _ in range(150):
        separator = rng.choice(",\t;| ")
        width = rng.randint(1, 5)
        widths = [width if rng.random() < 0.9 else rng.randint(1, 6) for _ in range(rng.randint(0, 7))]
        text = "".join(separator.join(rng.choices(CELLS, k=size)) + "\n" for size in widths)
        options = rng.choice([{}, {}, {"any_arity": True}, {"columns": "3,1,2"}, {"where": "4!=0"}])
        try:
            data = read_facts(write_file("f.txt", text), **options)
        except InputError:
            continue
        assert all(name and name.replace('"', "") in text.replace('"', "") for name in data.entities + data.relations)


@pytest.mark.parametrize("seed", range(4))
def test_csv_round_trip_keeps_random_names(seed):
    rng = random.Random(seed)
    for _ in range(25):
        names = ["x" + "".join(rng.choices("ab,;| '\"é中=0", k=rng.randint(1, 5))) + "x" for _ in range(8)]
        triples = {tuple(rng.choices(names, k=3)) for _ in range(10)}
        frame = pd.DataFrame(sorted(triples), columns=["head", "relation", "tail"]).sample(
            axis=1, frac=1, random_state=seed
        )
        frame.to_csv("f.csv", sep=rng.choice(",;|\t"), index=rng.random() < 0.5)
        assert decode_triples(read_facts("f.csv")) == triples
