"""Lazy imports, which keep startup fast."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import gnnkg

SCRIPT = """
import sys
from gnnkg.cli import main

main(sys.argv[1:])
print(*{"torch", "torch_geometric", "numba", "pandas"} & set(sys.modules))
"""


def list_heavy_imports(*arguments):
    return subprocess.check_output([sys.executable, "-c", SCRIPT, *arguments], text=True).splitlines()[-1].split()


def test_help_imports_no_heavy_library():
    assert list_heavy_imports("train", "--help") == []


@pytest.mark.slow
def test_predict_imports_only_torch(nations):
    assert list_heavy_imports("predict", nations.path, "--head", "uk", "--relation", "embassy") == ["torch"]


def test_every_export_is_imported_for_type_checkers():
    module = ast.parse(Path(gnnkg.__file__).read_text("utf-8"))
    [branch] = [node for node in module.body if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"]
    # Only `import X as X` is a re-export.
    imported = {alias.asname: (node.module, alias.name) for node in branch.body for alias in node.names}
    assert imported == {name: (f"gnnkg.{gnnkg._MODULE_BY_EXPORT[name]}", name) for name in gnnkg.__all__}
