"""Datasets by name: bundled, under `$GNNKG_DATA`, or downloaded once."""

import functools
import os
from pathlib import Path

import yaml

from gnnkg.errors import InputError, make_unknown_name_error

LABEL_FILES = ("entity2text.txt", "relation2text.txt", "entity_ids.del", "relation_ids.del")
BUNDLED_DIRECTORY = Path(__file__).with_name("bundled")
GRAIL_DATASETS = [f"{graph}_v{version}" for graph in ("fb237", "WN18RR", "nell") for version in (1, 2)]
DEFAULT_MODELS = {
    **dict.fromkeys(["FB-AUTO", "JF17K"], "typer"),
    **dict.fromkeys(["OAEI-persons", "DOREMUS-HT", "OpenEA-D_Y_15K_V1", "SRPRS-DBP-WD-15K-V1"], "cotsae"),
    **dict.fromkeys([*GRAIL_DATASETS, "Hetionet-sample"], "paths"),
}


@functools.cache
def load_download_index() -> dict[str, dict[str, list[str]]]:
    """Return the URL and SHA-256 checksum of each file, by dataset name and file name."""
    return yaml.safe_load(Path(__file__).with_name("catalog.yaml").read_text())


def list_dataset_names() -> list[str]:
    return [*sorted(path.name for path in BUNDLED_DIRECTORY.iterdir() if path.is_dir()), *load_download_index()]


def get_canonical_name(name: str) -> str | None:
    return {_normalize_name(known_name): known_name for known_name in list_dataset_names()}.get(_normalize_name(name))


def has_dataset(name: str) -> bool:
    return get_canonical_name(name) is not None


def get_default_model(data: object) -> str | None:
    """Return the model for a named dataset that the default model does not support."""
    return DEFAULT_MODELS.get(get_canonical_name(data) or "") if isinstance(data, str) else None


def fetch_dataset(name: str) -> list[Path]:
    """Return the paths of a named dataset, and download its files if they are missing."""
    canonical_name = get_canonical_name(name)
    data_root = os.environ.get("GNNKG_DATA")
    if canonical_name is None:
        if data_root and name and (Path(data_root) / name).is_dir():
            return [Path(data_root) / name]
        if Path(name).suffix or len(Path(name).parts) > 1:
            raise InputError(f"There is no file or directory {name}.")
        raise make_unknown_name_error("dataset, file or directory", name, list_dataset_names())
    if canonical_name not in load_download_index():
        return [BUNDLED_DIRECTORY / canonical_name]

    directory = Path(data_root or Path.home() / ".cache" / "gnnkg")
    directory /= "GraIL" if canonical_name in GRAIL_DATASETS else canonical_name
    sources = load_download_index()[canonical_name]
    # An existing file is never replaced, as it may be the user's own.
    missing_files = [file_name for file_name in sources if not (directory / file_name).exists()]
    if set(missing_files) - set(LABEL_FILES):
        for file_name in missing_files:
            url, checksum = sources[file_name]
            _download_file(url, checksum, directory / file_name)
    return [directory / file_name for file_name in sources if (directory / file_name).exists()]


def _download_file(url: str, checksum: str, path: Path) -> None:
    import pooch

    try:
        pooch.retrieve(url, f"sha256:{checksum}", path.name, path.parent)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not download {url} ({type(error).__name__}).\nDownload it manually and save it as {path}"
        ) from error


def _normalize_name(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")
