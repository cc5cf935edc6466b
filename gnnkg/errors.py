"""Errors that the user can correct."""

import difflib
import importlib
from collections.abc import Collection, Iterable, Sequence
from types import ModuleType

MAX_SUGGESTIONS = 3
MAX_LISTED_CHOICES = 40


class InputError(ValueError):
    """Invalid data, settings or arguments. The message says how to correct them."""


class IndexRangeError(InputError, IndexError):
    """An entity or relation id that is out of range."""


class DivergenceError(InputError):
    """A loss or score that is NaN or infinite."""


class InsufficientMemoryError(InputError):
    """A run that does not fit in the memory that is available."""


def make_unknown_name_error(category: str, name: str, known_names: Iterable[str]) -> InputError:
    """Make an error for an unknown `name`, with the most similar of `known_names`."""
    by_folded_name = {known_name.casefold(): known_name for known_name in known_names}
    folded_name = name.casefold()
    matches = difflib.get_close_matches(folded_name, by_folded_name, n=MAX_SUGGESTIONS, cutoff=0.7)
    matches = matches or [known_name for known_name in by_folded_name if folded_name in known_name][:MAX_SUGGESTIONS]
    hint = ""
    if matches:
        hint = f" Did you mean {' or '.join(repr(by_folded_name[match]) for match in matches)}?"
    elif 0 < len(by_folded_name) <= MAX_LISTED_CHOICES:
        hint = f" Choose from: {', '.join(by_folded_name.values())}."
    return InputError(f"Unknown {category} {name!r}.{hint}")


def require_known(category: str, names: Iterable[str], known_names: Collection[str]) -> None:
    if unknown_names := sorted(name for name in names if name not in known_names):
        raise make_unknown_name_error(category, unknown_names[0], known_names)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or raise `InputError` with the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs the '{extra}' extra. In the gnnkg checkout, run: pip install \".[{extra}]\""
        ) from error


def format_names(names: Sequence[str], max_count: int) -> str:
    """Quote the first `max_count` names, and count the rest."""
    listed = ", ".join(map(repr, names[:max_count]))
    return f"{listed} and {len(names) - max_count:,} more" if len(names) > max_count else listed
