"""Small graphs with a planted rule."""

import random

from helpers import write_file


def make_language_graph(prefix, people=150, seed=0):
    """Return splits in which a person speaks the language of their town's country, and `knows` is noise."""
    rng = random.Random(seed)
    triples = [(f"{prefix}town{n}", "lies in", f"{prefix}land{n % 12}") for n in range(60)]
    triples += [(f"{prefix}land{n}", "has language", f"{prefix}tongue{n}") for n in range(12)]
    for person in (f"{prefix}person{n}" for n in range(people)):
        town = rng.randrange(60)
        triples += [(person, "lives in", f"{prefix}town{town}"), (person, "speaks", f"{prefix}tongue{town % 12}")]
        triples += [(person, "knows", f"{prefix}person{rng.randrange(people)}") for _ in range(2)]
    held_out = [triple for triple in triples if triple[1] == "speaks"][:40]
    train = [triple for triple in triples if triple not in held_out]
    return {"train": train, "valid": held_out[:20], "test": held_out[20:]}


def write_splits(directory, splits):
    for split, triples in splits.items():
        write_file(f"{directory}/{split}.txt", "".join("\t".join(triple) + "\n" for triple in triples))
    return directory


def make_cliques(both_ways):
    """Return triples that link 70% of the pairs within each group of eight."""
    rng = random.Random(0)
    pairs = [(f"p{a}", f"p{b}") for a in range(160) for b in range(a // 8 * 8, a) if rng.random() < 0.7]
    if both_ways:
        pairs += [(b, a) for a, b in pairs]
    return [(a, "interacts", b) for a, b in pairs]
