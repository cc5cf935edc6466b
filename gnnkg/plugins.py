"""Load plugin files, and hash the source that a plugin's classes depend on."""

import ast
import hashlib
import inspect
import linecache
import sys
import sysconfig
import textwrap
import types
from collections.abc import Iterable, Iterator
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from gnnkg.errors import InputError

PLUGIN_PATHS: list[Path] = []  # loaded so far; a study's workers load them too
_LIBRARY_DIRECTORIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_PLAIN_TYPES = (bool, int, float, str, bytes, tuple, list, dict, type(None))
_PYG_GENERATED_METHODS = ("propagate", "collect", "edge_updater", "edge_collect")


def load_plugin(path: str | Path) -> None:
    """Execute a user's file, which registers its components."""
    if not Path(path).is_file():
        raise InputError(f"There is no plugin file {path}.")
    path = Path(path).resolve()
    source = path.read_bytes()
    if path not in PLUGIN_PATHS:
        PLUGIN_PATHS.append(path)
    module = types.ModuleType(f"gnnkg_plugin_{hashlib.sha256(source).hexdigest()[:8]}")
    module.__file__ = str(path)
    # Pins the executed source for `inspect`, in case the file is edited later.
    linecache.cache[str(path)] = (len(source), None, decode_source(source).splitlines(keepends=True), str(path))
    sys.modules[module.__name__] = module  # PyG looks up a layer's module by name
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))  # cached bytecode could predate an edit


def is_plugin(component: Any) -> bool:
    return not isinstance(component, str) and component.__module__.partition(".")[0] != "gnnkg"


def compute_source_hash(components: Iterable[Any]) -> str | None:
    """Hash the source of the user's classes and functions that `components` use, and the constants that they read.

    Comments, docstrings and formatting are ignored. Returns None if there is no component.
    """
    pending = list(components)
    if not pending:
        return None
    packages = {component.__module__.partition(".")[0] for component in pending}
    visited_ids = set()
    parts = set()
    while pending:
        definition = pending.pop()
        if id(definition) in visited_ids or not _is_user_module(definition.__module__ or "", packages):
            continue
        visited_ids.add(id(definition))
        if isinstance(definition, type):
            pending += definition.__bases__
            parts.add(f"class({[base.__name__ for base in definition.__bases__]})")
            references = {
                name: value
                for name, value in vars(definition).items()
                if name not in _PYG_GENERATED_METHODS and (callable(value) or not name.startswith("_"))
            }
        else:
            tree = _parse_function(definition)
            parts.add(ast.unparse(tree))
            references = dict(_iterate_references(definition, tree, packages))
        for name, value in references.items():
            value = getattr(value, "fget", None) or getattr(value, "__func__", value)
            if isinstance(value, type | types.FunctionType):
                pending.append(inspect.unwrap(value))
            elif isinstance(value, _PLAIN_TYPES) and " at 0x" not in repr(value):
                parts.add(f"{name}={value!r}")
    return hashlib.sha256("\n".join(sorted(parts)).encode()).hexdigest()[:8]


def _is_user_module(module_name: str, packages: set[str]) -> bool:
    package = module_name.partition(".")[0]
    path = getattr(sys.modules.get(module_name), "__file__", None)
    return package in packages or (package != "gnnkg" and bool(path) and not str(path).startswith(_LIBRARY_DIRECTORIES))


def _parse_function(function: types.FunctionType) -> ast.AST:
    """Parse a function's source, without its docstring."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except OSError, SyntaxError:  # made by `exec`, or a lambda within a larger statement
        return ast.Constant(repr((function.__code__.co_code, function.__code__.co_names)))
    if isinstance(tree, ast.FunctionDef) and ast.get_docstring(tree):
        tree.body.pop(0)
    return tree


def _iterate_references(function: types.FunctionType, tree: ast.AST, packages: set[str]) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each default, enclosing variable and global that `function` reads."""
    yield f"{function.__name__} defaults", (function.__defaults__, function.__kwdefaults__)
    yield from inspect.getclosurevars(function).nonlocals.items()
    nodes = list(ast.walk(tree))
    local_names = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local_names |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    global_values = {name: value for name, value in function.__globals__.items() if name not in local_names}
    for node in nodes:
        if isinstance(node, ast.Name) and node.id in global_values:
            yield node.id, global_values[node.id]
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            module = global_values.get(node.value.id)
            if isinstance(module, types.ModuleType) and _is_user_module(module.__name__, packages):
                yield node.attr, vars(module).get(node.attr)
