"""The stored keys of tensors whose Python names differ. A stored key never changes.

Any other tensor is stored under its `state_dict` key, which the fixtures of each released format pin.
"""

from collections.abc import Mapping

# By model. A key is a whole `state_dict` key, or its leading components; `*` applies to every encoder.
MODULE_KEYS = {
    "*": {"encoder.post_layers": "encoder.afters"},
    "paths": {
        "network.input_mean": "network.centre",
        "network.input_std": "network.spread",
        "linked_odds_ratio": "joined_odds",
    },
    "cotsae": {"aligned_entity": "mate"},
}
# Tensors that a task saves beside the module's state.
EXTRA_KEYS = {
    "encoded.head": "encoded.head",
    "encoded.relation": "encoded.relation",
    "encoded.tail": "encoded.tail",
    "vectors": "vectors",
    "counts.key": "counts.key",
    "counts.support": "counts.held",
    "counts.support_single_edge": "counts.held_alone",
    "counts.pca_body_size": "counts.cases",
    "counts.pca_body_size_unlinked": "counts.cases_apart",
    "counts.body_size": "counts.linked",
    "counts.sizes": "counts.sizes",
    "counts.pairs": "counts.pairs",
}
MODULE_PREFIX = "model."
PROBE_KEY = "probe_scores"  # a plugin run's scores for a few training triples


def get_module_keys(model_name: str) -> dict[str, str]:
    return MODULE_KEYS.get(model_name, MODULE_KEYS["*"])


def invert_keys(keys: Mapping[str, str]) -> dict[str, str]:
    return {stored: name for name, stored in keys.items()}


def translate_key(key: str, keys: Mapping[str, str]) -> str:
    """Replace the leading components of `key` by their entry in `keys`, if they have one."""
    for old, new in keys.items():
        if key == old or key.startswith(f"{old}."):
            return new + key.removeprefix(old)
    return key


def translate_checkpoint_key(key: str, keys: Mapping[str, str]) -> str:
    """Translate the parameter name in `model/NAME`, `best/NAME` or `optimizer.NAME/STATE`."""
    prefix, _, name = key.partition("/")
    if prefix.startswith("optimizer."):
        return f"optimizer.{translate_key(prefix.removeprefix('optimizer.'), keys)}/{name}"
    return f"{prefix}/{translate_key(name, keys)}"
