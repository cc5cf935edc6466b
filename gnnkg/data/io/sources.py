"""Selects the reader for a file or a Python object."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from gnnkg.data.dataset import SPLITS
from gnnkg.data.io import graphs, rdf, records
from gnnkg.data.io.files import File
from gnnkg.data.io.pyg import read_pyg_splits
from gnnkg.data.io.table import TRIPLE_HEADER, StringTable
from gnnkg.data.io.text import SEPARATORS, read_sif, read_text
from gnnkg.errors import InputError

UNSUPPORTED_FORMATS = {
    ".obo": "OBO files are not read. Use the ontology's OWL release, or convert it with ROBOT.",
    ".json": ".json files are not read. Name JSON Lines .jsonl and JSON-LD .jsonld, or pass a DataFrame.",
    **dict.fromkeys([".xls", ".ods"], "this spreadsheet format is not read. Save it as CSV or .xlsx."),
    **dict.fromkeys([".tar", ".tgz", ".7z", ".rar", ".zst"], "this archive format is not read. Extract it first."),
}


def read_file_table(file: File, encoding: str = "utf-8", separators: str = SEPARATORS) -> StringTable:
    if file.suffix in UNSUPPORTED_FORMATS:
        raise InputError(f"{file}: {UNSUPPORTED_FORMATS[file.suffix]}")
    if file.suffix in rdf.FORMATS:
        return StringTable.from_rows(str(file), rdf.read_rdf(file).triples, TRIPLE_HEADER)
    if file.suffix in graphs.FORMATS:
        return graphs.read_graph_file(file)
    match file.suffix:
        case ".xlsx":
            from gnnkg.data.io import excel  # openpyxl is slow to import

            return excel.get_only_sheet(file, excel.read_sheets(file))
        case ".parquet" | ".pq":
            return records.read_parquet(file)
        case ".jsonl" | ".ndjson":
            return records.read_json_lines(file, encoding)
        case ".sif":
            return read_sif(file, encoding)
    return read_text(file, encoding, separators)


def read_single_table(source: Any, encoding: str) -> StringTable:
    """Read a `File`, a path or an object."""
    source = File(Path(source)) if isinstance(source, str | Path) else source
    return read_file_table(source, encoding) if isinstance(source, File) else read_object_tables(source)["train"]


def read_object_tables(data: Any, encoding: str = "utf-8") -> dict[str, StringTable]:
    """Read the splits of a DataFrame, a networkx or PyG graph, a list of rows, or a dict of those or of files."""
    if isinstance(data, dict):
        if "train" not in data or set(data) - set(SPLITS):
            raise InputError(f"A dict of splits has the keys train, valid and test, got {', '.join(map(str, data))}.")
        return {split: read_single_table(source, encoding) for split, source in data.items()}
    if _is_instance(data, "pandas", "DataFrame"):
        return {"train": records.convert_data_frame(data)}
    if _is_instance(data, "networkx", "Graph"):
        return {"train": graphs.convert_networkx_graph(data)}
    first_item = data[0] if isinstance(data, list | tuple) and data else data
    if _is_instance(first_item, "torch_geometric.data.data", "BaseData"):
        return read_pyg_splits(data)
    if isinstance(data, list | tuple) and isinstance(first_item, dict):
        return {"train": records.convert_records("the list", data)}
    if isinstance(data, list | tuple | np.ndarray) and not any(isinstance(row, str) for row in data):
        return {"train": records.convert_rows("the list", data, [])}
    raise InputError(
        f"Triples cannot be read from a {type(data).__name__}. "
        "Pass a name, a path, a DataFrame, a networkx graph, a PyG graph or a list of triples."
    )


def _is_instance(value: Any, module: str, class_name: str) -> bool:
    """Test the type of `value` without importing `module`."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], class_name))
