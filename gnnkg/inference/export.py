"""A run's embeddings, ranks and task-specific tables, by name."""

import hashlib
import io
import json
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from torch import Tensor

from gnnkg.data.dataset import ENTITIES, RELATION, Dataset, HypergraphDataset
from gnnkg.errors import InputError, make_unknown_name_error
from gnnkg.inference.predictor import Predictor
from gnnkg.models.inference import InferenceModel, SupportsEmbeddings
from gnnkg.storage.directory import write_bytes, write_text

FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
CHECKSUM_FILE = ".gnnkg-export.json"  # the checksum of each file that gnnkg exported to its directory
LOCK_FILE = ".gnnkg-export.lock"
SAME_AS_IRI = "<http://www.w3.org/2002/07/owl#sameAs>"


def make_tables(predictor: Predictor, what: str, raw: bool, split: str) -> dict[str, pd.DataFrame]:
    model = predictor.model
    factories = model.get_export_tables()
    if model.reports_precision:
        factories["proposals"] = lambda: predictor.precision_estimator.make_proposal_table()
    if what == "embeddings":
        if not isinstance(model, SupportsEmbeddings):
            alternatives = " or ".join(f"--what {name}" for name in [*factories, "ranks"])
            raise InputError(f"{model.context.model_name} has no embeddings. Export {alternatives} instead.")
        return {name: _make_embedding_table(model, name, matrix) for name, matrix in model.get_embeddings(raw).items()}
    if raw:
        raise InputError(f"raw applies only to embeddings, got what={what!r}.")
    if what == "ranks":
        return {f"ranks-{split}": _make_rank_table(model, split)}
    if what not in factories:
        raise make_unknown_name_error("table for this model", what, ["embeddings", "ranks", *factories])
    return {what: _insert_labels(pd.DataFrame(factories[what]()), model.data, model.data.labels)}


def _make_embedding_table(model: InferenceModel, table_name: str, embeddings: Tensor) -> pd.DataFrame:
    data = model.data
    is_entity_table = table_name.startswith("entities")
    frame = pd.DataFrame(embeddings.detach().flatten(1).cpu().numpy()).add_prefix("x")
    frame.insert(0, "name", data.entities if is_entity_table else data.relations)
    return _insert_labels(frame, data, data.labels if is_entity_table else data.relation_labels)


def _insert_labels(frame: pd.DataFrame, data: Dataset, labels: dict[str, str]) -> pd.DataFrame:
    """Insert a `label` column after `name`, if the dataset has any labels."""
    if (data.labels or data.relation_labels) and "name" in frame:
        frame.insert(1, "label", frame["name"].map(labels).fillna(""))
    return frame


def _make_rank_table(model: InferenceModel, split: str) -> pd.DataFrame:
    data = model.data
    triples, position, rank = model.rank(split)
    arity = triples.shape[1] - 1
    entity_columns = ["head", "tail"] if arity == 2 else [f"entity{index + 1}" for index in range(arity)]
    entity_names = np.array([*data.entities, ""], object)  # PADDING_INDEX selects the last
    frame = pd.DataFrame(entity_names[triples[:, ENTITIES]], columns=entity_columns)
    relation_column = 0 if isinstance(data, HypergraphDataset) else 1
    frame.insert(relation_column, "relation", np.array(data.relations, object)[triples[:, RELATION]])
    return frame.assign(asked=np.array(["relation", *entity_columns])[position], rank=rank)


def to_csv(table: Any) -> str:
    """Format a table as CSV. Text is quoted, with a leading apostrophe if a spreadsheet would evaluate it."""

    def escape_formula(cell: Any) -> str:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip("'").startswith(FORMULA_PREFIXES) else str(cell)

    frame = pd.DataFrame(table)
    text_columns = frame.select_dtypes(exclude="number")
    frame = frame.assign(**{name: frame[name].map(escape_formula, na_action="ignore") for name in text_columns})
    buffer = io.BytesIO()
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), buffer)
    return buffer.getvalue().decode()


def serialize_table(frame: pd.DataFrame, suffix: str) -> bytes:
    if suffix == ".parquet":
        return frame.to_parquet(index=False)
    return (_format_same_as(frame) if suffix == ".nt" else to_csv(frame)).encode()


def _format_same_as(frame: pd.DataFrame) -> str:
    from gnnkg.data.io.rdf import format_iri

    if not {"left", "right"} <= set(frame):
        raise InputError("Only an alignment's matches can be written as owl:sameAs.")
    pairs = frame.loc[frame["status"] != "contradicted", ["left", "right"]].to_numpy()
    return "".join(
        f"{format_iri(left, 'left')} {SAME_AS_IRI} {format_iri(right, 'right')} .\n" for left, right in pairs
    )


def write_tables(frames: dict[str, pd.DataFrame], output_directory: Path, overwrite: bool) -> list[Path]:
    contents = {name: serialize_table(frame, Path(name).suffix) for name, frame in frames.items()}
    return write_files(contents, output_directory, overwrite)


def write_files(contents: dict[str, bytes], output_directory: Path, overwrite: bool) -> list[Path]:
    """Write all files, or none if one would replace a file that gnnkg did not write.

    Args:
        contents: The content of each file, by name.
        overwrite: Replace existing files without checking them.
    """
    checksum_path = output_directory / CHECKSUM_FILE
    output_directory.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(output_directory / LOCK_FILE):
        checksums = json.loads(checksum_path.read_bytes()) if checksum_path.exists() else {}
        for name, content in contents.items():
            path = output_directory / name
            replaceable_checksums = checksums.get(name), _compute_checksum(content)
            if not overwrite and path.exists() and _compute_checksum(path.read_bytes()) not in replaceable_checksums:
                raise InputError(f"{path} exists, and is not an unmodified export. Move it, or choose another --out.")
        for name, content in contents.items():
            write_bytes(output_directory / name, content)
            checksums[name] = _compute_checksum(content)
            write_text(checksum_path, json.dumps(checksums, indent=1))
    return [output_directory / name for name in contents]


def _compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
