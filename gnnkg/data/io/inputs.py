"""Assigns a role to each file of a directory, archive or named dataset."""

import dataclasses
import re
from pathlib import Path
from typing import Any

from gnnkg.data.dataset import INFERENCE
from gnnkg.data.io import openke
from gnnkg.data.io.files import File, list_files
from gnnkg.data.io.sources import read_file_table, read_object_tables
from gnnkg.data.io.table import StringTable
from gnnkg.data.io.triple_table import SPLIT_NAMES
from gnnkg.datasets import catalog, synthetic
from gnnkg.datasets.catalog import LABEL_FILES
from gnnkg.errors import InputError

GRAIL_INFERENCE_ROLES = {"train.txt": INFERENCE, "valid.txt": "test, first half", "test.txt": "test"}
GRAPHRAG_EDGE_FILE = "relationships.parquet"
GRAPHRAG_NODE_FILE = "entities.parquet"
NODE_FILE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl")


@dataclasses.dataclass
class Inputs:
    """The content of a dataset's files.

    Attributes:
        tables: The tables of triples by role: a split, or `INFERENCE`.
        node_sources: The files or sheets that list entities.
        unused_files: The files that have no role.
        unassigned_files: The unused files in the training file's format, which may contain triples.
    """

    tables: dict[str, StringTable]
    label_files: list[File] = dataclasses.field(default_factory=list)
    node_sources: list[File | StringTable] = dataclasses.field(default_factory=list)
    unused_files: list[File] = dataclasses.field(default_factory=list)
    unassigned_files: list[File] = dataclasses.field(default_factory=list)


def open_inputs(data: Any, encoding: str) -> Inputs:
    if not isinstance(data, str | Path):
        return Inputs(read_object_tables(data, encoding))
    if data in synthetic.GENERATORS:
        return Inputs(read_object_tables(synthetic.GENERATORS[str(data)]()))
    files = find_data_files(data)
    if catalog.get_canonical_name(str(data)) in catalog.GRAIL_DATASETS and not Path(data).exists():
        return Inputs({_get_grail_role(file): read_file_table(file) for file in files})

    inputs = Inputs({})
    if len(files) > 1:
        inputs.label_files = [file for file in files if file.name in LABEL_FILES]
        inputs.node_sources = [*_find_node_files(files)]
        files = [file for file in files if file not in (*inputs.label_files, *inputs.node_sources)]
        files = [file for file in files if file.name != "source.txt" or len(files) == 1]
    if len(files) == 1 and files[0].suffix == ".xlsx":
        _read_workbook(files[0], inputs)
        return inputs

    files_by_role = {"train": files[0]} if len(files) == 1 else _assign_roles(str(data), files)
    inputs.tables = {role: read_file_table(file, encoding) for role, file in files_by_role.items()}
    unused_files = [file for file in files if file not in files_by_role.values()]
    train_file = files_by_role["train"]
    if train_file.name == openke.TRAIN_FILE:
        vocabulary_files = [file for name in openke.VOCABULARY_FILES for file in unused_files if file.name == name]
        vocabularies = [read_file_table(file, encoding, "\t ") for file in vocabulary_files]
        inputs.tables = {role: openke.decode_triples(table, vocabularies) for role, table in inputs.tables.items()}
        inputs.unused_files = [file for file in unused_files if file not in vocabulary_files]
    else:
        inputs.unused_files = unused_files
        inputs.unassigned_files = [
            file for file in unused_files if file.suffix == train_file.suffix and not _has_negatives(file)
        ]
    return inputs


def find_data_files(data: str | Path) -> list[File]:
    """List the files of a path or of a named dataset."""
    path = Path(data).expanduser()
    # A run directory named `umls` must not shadow the dataset.
    if not path.exists() or (catalog.has_dataset(str(data)) and (path / "run.json").exists()):
        return [file for dataset_path in catalog.fetch_dataset(str(data)) for file in list_files(dataset_path)]
    files = list_files(path)
    archives = [file for file in files if file.suffix == ".zip" and not file.member]
    plain_files = [file for file in files if file not in archives]
    plain_roles = {_get_role(file) for file in plain_files} | {None}
    if len(archives) == 1 and plain_roles == {None}:
        return [*list_files(archives[0].path), *(file for file in plain_files if file.name in LABEL_FILES)]
    # An archive that is named after a split stands for its member, unless that is already extracted.
    split_archives = [file for file in archives if _get_role(file) not in plain_roles]
    return [*plain_files, *(member for file in split_archives for member in list_files(file.path))]


def _get_grail_role(file: File) -> str:
    return GRAIL_INFERENCE_ROLES[file.name] if file.path.parent.name.endswith("_ind") else file.stem


def _get_name_words(file: File) -> set[str]:
    return set(re.split(r"[^a-z]+", file.name))


def _find_node_files(files: list[File]) -> list[File]:
    if any(file.name == GRAPHRAG_EDGE_FILE for file in files):
        return [file for file in files if file.name in (GRAPHRAG_NODE_FILE, "nodes.parquet")]
    node_files = [
        file
        for file in files
        if file.suffix in NODE_FILE_SUFFIXES and _get_name_words(file) & {"nodes", "edges"} == {"nodes"}
    ]
    # If no other file is the training split, "nodes" is only a part of the dataset's name.
    has_other_train_file = any(_get_role(file) == "train" for file in files if file not in node_files)
    return [file for file in node_files if has_other_train_file or not _get_role(file)]


def _read_workbook(file: File, inputs: Inputs) -> None:
    from gnnkg.data.io import excel  # openpyxl is slow to import

    sheets = excel.read_sheets(file)
    node_sheets = [name for name in sheets if name.strip().casefold() == "nodes" and len(sheets) > 1]
    inputs.node_sources += [sheets.pop(name) for name in node_sheets]
    splits = [SPLIT_NAMES.get(name.strip().casefold(), "") for name in sheets]
    if "train" in splits and "" not in splits and len(set(splits)) == len(splits):
        inputs.tables = dict(zip(splits, sheets.values()))
    else:
        inputs.tables = {"train": excel.get_only_sheet(file, sheets)}


def _has_negatives(file: File) -> bool:
    return any(word.startswith("neg") for word in _get_name_words(file))


def _get_role(file: File) -> str | None:
    words = _get_name_words(file)
    splits = {SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES}
    if _has_negatives(file) or len(splits) > 1:
        return None
    if splits:
        return splits.pop()
    if file.member and (archive_role := _get_role(File(file.path))) and len(list_files(file.path)) == 1:
        return archive_role
    return INFERENCE if INFERENCE in words else None


def _assign_roles(source: str, files: list[File]) -> dict[str, File]:
    files_by_role: dict[str, File] = {}
    for role in ("train", INFERENCE, "valid", "test"):
        matches = [file for file in files if _get_role(file) == role]
        if INFERENCE in files_by_role:  # its held-out files take precedence over those of the training graph
            matches = [file for file in matches if {"inf", INFERENCE} & _get_name_words(file)] or matches
        matches = [file for file in matches if file.stem.removesuffix("2id") in SPLIT_NAMES] or matches
        if role == "train" and not matches:
            matches = [file for file in files if file.name == GRAPHRAG_EDGE_FILE]
        if len(matches) > 1:
            raise InputError(f"{source} has several {role} files: {', '.join(map(str, matches))}. Keep one.")
        if matches:
            files_by_role[role] = matches[0]
    if "train" not in files_by_role:
        raise InputError(f"{source} has no train file. Name the files train, valid and test, or pass a single file.")
    evaluation_files = [file for file in files if file.stem in ("eval", "evaluation")]
    if len(evaluation_files) == 1 and "test" in files_by_role:
        files_by_role.setdefault("valid", evaluation_files[0])
    return files_by_role
