"""Reads any supported input as a `Dataset`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gnnkg.config.schema import Fraction, NonNegativeInt, PositiveInt, convert_value, forwards_to
from gnnkg.data.dataset import (
    ENTITIES,
    FUTURE,
    HELD_OUT_SPLITS,
    INFERENCE,
    RELATION,
    SPLITS,
    Dataset,
    HypergraphDataset,
)
from gnnkg.data.io.files import File
from gnnkg.data.io.inputs import Inputs, open_inputs
from gnnkg.data.io.nodes import MetadataReader
from gnnkg.data.io.row_filter import ANY_VALUE, Condition
from gnnkg.data.io.schema_inference import infer_schema
from gnnkg.data.io.sources import read_file_table
from gnnkg.data.io.timestamps import parse_timestamps
from gnnkg.data.io.triple_table import Schema, TripleTable, extract_triples
from gnnkg.data.io.typed_ids import describe_shared_ids, separate_typed_ids
from gnnkg.data.name_index import NameIndex
from gnnkg.data.rows import get_unique_rows, isin_rows
from gnnkg.data.splitting import MAX_HELD_OUT, Splits, Splitter
from gnnkg.data.vocabulary import (
    find_near_duplicates,
    find_spreadsheet_artifacts,
    get_relation_ids,
    index_names,
    merge_names,
    require_one_arity,
    to_triple_tables,
)
from gnnkg.errors import InputError, format_names

DEFAULT_FRACTION = 0.1


def read_facts(
    data: Any,
    columns: Sequence[str] | None = None,
    encoding: str = "utf-8",
    labels: Sequence[str] = (),
    targets: Sequence[str] | None = None,
    valid_share: Fraction = DEFAULT_FRACTION,
    test_share: Fraction = DEFAULT_FRACTION,
    most_held_out: PositiveInt | None = MAX_HELD_OUT,
    split_seed: NonNegativeInt = 0,
    train_on_all: bool = False,
    any_arity: bool = False,
    trained_on: Dataset | None = None,
    where: Sequence[str] = (),
    label_encoding: str = "utf-8",
    nodes: Sequence[str] = (),
    split_by: str | None = None,
    time_format: str | None = None,
) -> Dataset:
    """Read, index and split triples.

    Args:
        data: A dataset name; a file; a directory or zip archive with train, valid and test files; a DataFrame,
            networkx graph, PyG graph or list of triples; or a dict of those by split.
        columns: The head, relation and tail columns, by name or by number from 1.
        encoding: The encoding of text files.
        labels: Files of readable labels, with an identifier and its label in each row.
        targets: The relations to predict. The others are only used for message passing.
        valid_share: The fraction of triples for validation, if the data has no validation split.
        test_share: The fraction of triples for testing, if the data has no splits.
        most_held_out: The maximum number of triples in a generated split.
        split_seed: The seed of the random split. It is separate from the run's seed, so all runs share one split.
        train_on_all: Hold out nothing, even if the data has splits.
        any_arity: Each row has a relation and two or more entities.
        trained_on: The dataset of a run that is being continued. Its triples keep their splits, and its labels stay.
        where: Conditions that select rows, such as `label=1` or `weight>0.5`.
        label_encoding: The encoding of label files and node tables.
        nodes: Node tables, with each entity's identifier, label and type.
        split_by: A column of numbers or dates. The latest triples are the test split, and those before validate.
        time_format: The format of the `split_by` column in `strptime` syntax, such as `%d.%m.%y`, or `number`.
    """
    columns = convert_value("columns", columns, Sequence[str] | None)
    targets = convert_value("targets", targets, Sequence[str] | None)
    conditions = [Condition.parse(text) for text in ([where] if isinstance(where, str) else where)]
    if time_format is not None and split_by is None:
        raise InputError(f"time_format={time_format!r} needs split_by, the column that it describes.")
    time_condition = None if split_by is None else Condition(str(split_by), "=", ANY_VALUE)
    label_files = _to_files("labels", labels)
    node_files = _to_files("nodes", nodes)

    inputs = open_inputs(data, encoding)
    schemas = _infer_schemas(inputs, columns, conditions, time_condition, any_arity)
    tables = {role: extract_triples(schema) for role, schema in schemas.items()}
    if not len(tables["train"].codes):
        restriction = "".join(f" where {condition}" for condition in conditions)
        raise InputError(f"{tables['train'].table.source} contains no triples{restriction}.")
    _require_no_unassigned_triples(inputs.unassigned_files, tables, schemas["train"], encoding, columns, any_arity)
    tables, notes = separate_typed_ids(tables, trained_on.entities if trained_on else ())
    notes += describe_shared_ids(schemas["train"], tables["train"])

    parent_tables = to_triple_tables(trained_on) if trained_on else {}
    entities, relations, ids = index_names(tables | {f"parent {key}": table for key, table in parent_tables.items()})
    if any_arity:
        require_one_arity(tables, ids, relations)
    metadata = MetadataReader(entities, relations, label_encoding)
    if trained_on:
        metadata.labels |= trained_on.labels
        metadata.relation_labels |= trained_on.relation_labels
    _read_metadata(metadata, inputs, tables, label_files, node_files)
    if trained_on:
        entity_names = NameIndex.from_entities(trained_on).resolve_labels(entities, metadata.labels)
        entities = merge_names(entities, entity_names, ids, ENTITIES)
        relation_names = NameIndex.from_relations(trained_on).resolve_labels(relations, metadata.relation_labels)
        relations = merge_names(relations, relation_names, ids, RELATION)
    target_ids = None if targets is None else get_relation_ids(targets, relations, metadata.relation_labels)

    provided_splits = _group_by_split(tables, ids)
    no_triples = ids["train"][:0]
    parent_splits = {split: ids.get(f"parent {split}", no_triples) for split in SPLITS}
    future_triples = ids.get(f"parent {FUTURE}", no_triples)
    fractions = None if train_on_all else {"valid": valid_share, "test": test_share}
    splitter = Splitter(fractions, most_held_out, split_seed, target_ids)
    if time_condition:
        if len(tables) > 1 or tables["train"].splits is not None:
            raise InputError("split_by needs all triples in one table, but the data has its own splits.")
        times = _rank_timestamps(tables["train"], schemas["train"].filters[time_condition], time_condition, time_format)
        provided_splits = splitter.split_by_time(provided_splits["train"], *times)
        future_triples = np.vstack([future_triples, provided_splits.pop(FUTURE, no_triples)])
        held_out = np.vstack([provided_splits.get(split, no_triples) for split in HELD_OUT_SPLITS])
        if isin_rows(held_out, parent_splits["train"]).any():
            raise InputError("The parent run trained on triples of the periods to hold out. Train a new run.")
    splits, audit = splitter.complete_splits(provided_splits, parent_splits)
    inference_triples = _remove_held_out_triples(ids[INFERENCE], splits, audit) if INFERENCE in ids else None
    if len(future_triples):
        future_triples = get_unique_rows(future_triples[~isin_rows(future_triples, np.vstack(list(splits.values())))])

    dataset = (HypergraphDataset if any_arity else Dataset)(
        entities,
        relations,
        splits["train"],
        splits["valid"],
        splits["test"],
        target_ids,
        labels=metadata.labels,
        relation_labels=metadata.relation_labels,
        entity_types=(trained_on.entity_types if trained_on else {}) | metadata.get_entity_types(),
        audit=audit | _describe_inputs(inputs, tables, metadata),
        inference_triples=inference_triples,
        future_triples=future_triples if len(future_triples) else None,
        generated_splits=splitter.generated_splits,
    )
    if not len(dataset.get_target_triples()):
        raise InputError(f"{tables['train'].table.source} has no training triple that is not also held out.")
    notes += find_near_duplicates(entities) + find_near_duplicates(relations) + find_spreadsheet_artifacts(entities)
    notes += audit["notes"]
    ignores_test_fraction = test_share != DEFAULT_FRACTION and len(provided_splits) > 1
    ignores_valid_fraction = valid_share != DEFAULT_FRACTION and "valid" in provided_splits
    if (ignores_test_fraction or ignores_valid_fraction) and not time_condition:
        notes.append("The data has its own splits, which take precedence over valid_share and test_share.")
    dataset.audit["notes"] = notes + _describe_untested_relations(dataset) + describe_untyped_entities(dataset)
    return dataset


@forwards_to(read_facts)
def read_tuples(data: Any, **reader_options: Any) -> Dataset:
    """Read n-ary facts: a relation, then its entities."""
    return read_facts(data, any_arity=True, **reader_options)


def _to_files(parameter: str, paths: Any) -> list[File]:
    paths = [paths] if isinstance(paths, str | Path) else paths
    if not isinstance(paths, Sequence):
        raise InputError(f"{parameter} takes file paths, got a {type(paths).__name__}. Save it with to_csv first.")
    return [File(Path(path).expanduser()) for path in paths]


def _infer_schemas(
    inputs: Inputs,
    columns: Sequence[str] | None,
    conditions: list[Condition],
    time_condition: Condition | None,
    any_arity: bool,
) -> dict[str, Schema]:
    all_conditions = [*conditions, time_condition] if time_condition else conditions
    schemas = {"train": infer_schema(inputs.tables["train"], columns, all_conditions, None, any_arity)}
    for role, table in inputs.tables.items():
        if role != "train":
            schemas[role] = infer_schema(table, columns, all_conditions, schemas["train"].order, any_arity)
    for condition in all_conditions:
        if len(schemas["train"].table) and not any(condition in schema.filters for schema in schemas.values()):
            option = f"--split-by {condition.column}" if condition is time_condition else f"--where {condition}"
            raise InputError(f"{option} names no column of {inputs.tables['train'].source}.")
    return schemas


def _read_metadata(
    metadata: MetadataReader,
    inputs: Inputs,
    tables: dict[str, TripleTable],
    label_files: list[File],
    node_files: list[File],
) -> None:
    """Read labels and entity types, in ascending order of precedence."""
    for triples in tables.values():
        metadata.read_triple_columns(triples)
        if triples.table.nodes and not node_files:
            metadata.read_nodes(triples.table.nodes, is_embedded=True)
    for source in node_files or inputs.node_sources:
        metadata.read_nodes(source, is_explicit=bool(node_files))
    for file in inputs.label_files:
        metadata.read_labels(file)
    for file in label_files:
        metadata.read_labels(file, is_explicit=True)


def _rank_timestamps(
    triples: TripleTable, index: int, condition: Condition, time_format: str | None
) -> tuple[np.ndarray, list[str]]:
    """Return each triple's index in the ascending distinct timestamps of column `index`, and those as written."""
    codes, text_index = np.unique(triples.table.get_column_codes(index), return_inverse=True)
    texts = triples.table.decode(codes)
    values = parse_timestamps(texts, condition.column, time_format)
    if None in values:
        row = int(np.array([value is None for value in values])[text_index].argmax())
        location = triples.table.format_location(row)
        text = texts[text_index[row]]
        expected = f"the format {time_format!r}" if time_format else "a number or a date such as 2024-03-31"
        advice = f"To drop such rows, add: --where {Condition(condition.column, '!=', text)}"
        if any(map(str.isdigit, text)):
            advice = "Give the column's format with --time-format, in strptime syntax."
        raise InputError(f"{location}: --split-by {condition.column} needs {expected}, got {text!r}.\n{advice}")
    _, first_texts, time_index = np.unique(values, return_index=True, return_inverse=True)
    return time_index[text_index], [texts[first_text] for first_text in first_texts]


def _group_by_split(tables: dict[str, TripleTable], ids: dict[str, np.ndarray]) -> Splits:
    parts = {split: [ids[role] for role in tables if role.startswith(split)] for split in SPLITS}
    splits = {split: np.concatenate(arrays) for split, arrays in parts.items() if arrays}
    if len(splits) == 1 and (column := tables["train"].splits) is not None:
        return {split: ids["train"][column == split] for split in SPLITS if split == "train" or split in column}
    for split in splits:
        if (column := tables[split].splits) is not None and (column != split).any():
            raise InputError(
                f"{tables[split].table.source} is the {split} file, but its split column has other values."
            )
    return splits


def _remove_held_out_triples(inference_triples: np.ndarray, splits: Splits, audit: dict[str, Any]) -> np.ndarray:
    """Remove the held-out triples from an inference graph, and add their count to `audit`."""
    inference_triples = get_unique_rows(inference_triples)
    is_leaked = isin_rows(inference_triples, np.vstack([splits[split] for split in HELD_OUT_SPLITS]))
    if leaked_count := int(is_leaked.sum()):
        audit["leaked"] += leaked_count
        audit["notes"].append(
            f"{leaked_count:,} held-out triples were also in the inference graph, and were removed from it."
        )
    return inference_triples[~is_leaked]


def _require_no_unassigned_triples(
    files: list[File],
    tables: dict[str, TripleTable],
    train_schema: Schema,
    encoding: str,
    columns: Sequence[str] | None,
    any_arity: bool,
) -> None:
    """Raise `InputError` if a file that is no split has further triples of the dataset's relations."""
    paths = []
    for file in files:
        try:
            triples = extract_triples(
                infer_schema(read_file_table(file, encoding), columns, (), train_schema.order, any_arity)
            )
        except InputError:
            continue  # notes, or a list of names
        ids = index_names(tables | {"unassigned": triples})[2]
        file_triples = ids.pop("unassigned")
        known_triples = np.concatenate(list(ids.values()))
        has_same_relations = 2 * np.isin(file_triples[:, RELATION], known_triples[:, RELATION]).sum() > len(
            file_triples
        )
        if has_same_relations and not isin_rows(file_triples, known_triples).all():
            paths.append(str(file))
    if paths:
        raise InputError(
            f"These files contain further triples, but their names identify no split: {', '.join(paths)}.\n"
            "Add their rows to the train, valid or test file, or move them out of the directory."
        )


def _describe_inputs(inputs: Inputs, tables: dict[str, TripleTable], metadata: MetadataReader) -> dict[str, Any]:
    train = tables["train"]
    unused = [f"column {name}" for triples in tables.values() for name in triples.unused]
    unused += [description for triples in tables.values() for description in triples.table.unused]
    unused += metadata.unused + [file.name for file in inputs.unused_files]
    return {"first_fact": list(filter(None, train.table.decode(train.codes[0]))), "unused": list(dict.fromkeys(unused))}


def _describe_untested_relations(data: Dataset) -> list[str]:
    held_out_relations = np.concatenate([data.valid, data.test])[:, RELATION]
    untested_ids = np.setdiff1d(data.get_target_triples()[:, RELATION], held_out_relations)
    if not len(held_out_relations) or not len(untested_ids):
        return []
    names = format_names([data.relations[relation_id] for relation_id in untested_ids], 3)
    return [f"No held-out triple has the relation {names}, so the metrics do not cover it."]


def describe_untyped_entities(data: Dataset) -> list[str]:
    names = [name for name in data.entities if name not in data.entity_types] if data.entity_types else []
    return (
        [f"These entities have no type, so no type constraint excludes them: {format_names(names, 3)}."]
        if names
        else []
    )
