"""Options and output functions that commands share."""

import codecs
import functools
import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import gnnkg

if TYPE_CHECKING:
    from gnnkg.pipeline.run import Run

PATH = click.Path(path_type=Path)
GRAPH_OPTION_NAMES = ("graph", "add", "columns", "where", "encoding")


def _load_plugins(context: click.Context, parameter: click.Parameter, paths: Sequence[str]) -> None:
    if paths:
        from gnnkg.plugins import load_plugin

        for path in paths:
            load_plugin(path)


def _parse_overrides(context: click.Context, parameter: click.Parameter, texts: Sequence[str]) -> dict[str, str]:
    overrides = {}
    for text in texts:
        key, separator, value = text.partition("=")
        if not separator:
            raise click.BadParameter(f"expected KEY=VALUE, got {text!r}.")
        overrides[key.strip()] = value
    return overrides


def _combine_options(*options: Callable) -> Callable[[Callable], Callable]:
    """Return a decorator that adds `options` to a command, in the order of its help text."""
    return lambda command: functools.reduce(lambda decorated, option: option(decorated), reversed(options), command)


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
device_option = click.option("--device", help="cpu, cuda or cuda:N. The default is a GPU if there is one.")
split_option = click.option("--split", type=click.Choice(["valid", "test"]), default="test", show_default=True)
encoding_option = click.option("--encoding", help="The encoding of text files.  [default: utf-8]")
columns_option = click.option(
    "--columns", metavar="H,R,T", help="The head, relation and tail columns: names or numbers."
)
where_option = click.option(
    "--where", multiple=True, metavar="CONDITION", help="Keep the rows that match, such as label=1 or weight>0.5."
)
set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", callback=_parse_overrides, help="Override a setting."
)
plugin_option = click.option(
    "--plugin",
    multiple=True,
    metavar="FILE",
    callback=_load_plugins,
    expose_value=False,
    help="Run a Python file that registers your own encoders, decoders or models.",
)
# How to read DATA. Each is also a setting, and is passed to the command as a keyword argument.
data_options = _combine_options(
    encoding_option,
    click.option("--label-encoding", help="The encoding of label and node files.  [default: utf-8]"),
    where_option,
    columns_option,
    click.option("--split-by", metavar="COLUMN", help="A column of years or dates, for a temporal split."),
    click.option("--time-format", metavar="FORMAT", help="The strptime format of --split-by, such as %d/%m/%Y."),
    click.option("--nodes", multiple=True, metavar="FILE", help="Identifiers, with their labels and entity types."),
    click.option("--labels", multiple=True, metavar="FILE", help="Identifiers and their readable labels."),
    click.option("--targets", metavar="R1,R2", help="Predict only these relations; the rest are context."),
)


def add_graph_options(command: Callable) -> Callable:
    """Add the options of `Run.on`. The command receives those that are set as the dict `graph_options`."""

    @functools.wraps(command)
    def call_command(**options: Any) -> None:
        graph_options = {name: options.pop(name) for name in GRAPH_OPTION_NAMES}
        command(graph_options=drop_unset_options(graph_options), **options)

    return _combine_options(
        click.option("--graph", metavar="DATA", help="For paths and nbfnet: use this inference graph instead."),
        click.option("--add", metavar="DATA", help="For paths and nbfnet: add these triples, without training."),
        columns_option,
        where_option,
        encoding_option,
    )(call_command)


def open_run(path: Path, device: str | None, graph_options: dict[str, Any]) -> Run:
    changes_graph = "graph" in graph_options or "add" in graph_options
    if not changes_graph and ("where" in graph_options or "columns" in graph_options):
        raise click.UsageError("--where and --columns require --graph or --add.")
    run = gnnkg.load(path, device).on(**graph_options)
    if changes_graph:
        for line in run.data.format_load_summary():
            click.echo(line, err=True)
    return run


def drop_unset_options(options: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None and value is not False and value != ()}


def print_json(value: Any) -> None:
    """Print JSON, with ASCII escapes unless standard output is UTF-8."""
    click.echo(json.dumps(value, indent=2, ensure_ascii=_get_stdout_encoding() != "utf-8"))


def print_csv(rows: Sequence[Mapping[str, Any]]) -> None:
    """Print CSV as UTF-8 whatever the encoding of standard output, because CSV has no escapes."""
    from gnnkg.inference.export import to_csv

    click.echo(to_csv(rows).encode(), nl=False)


def _get_stdout_encoding() -> str:
    return codecs.lookup(sys.stdout.encoding or "utf-8").name


def print_table(rows: Iterable[Mapping[str, Any]]) -> None:
    """Print aligned columns, with no wrapping, truncation or markup."""
    from rich.cells import cell_len

    rows = list(rows)
    if not rows:
        return
    header = list(dict.fromkeys(key for row in rows for key in row))
    lines = [header, *([_format_cell(row.get(key)) for key in header] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines)]
    for line in lines:
        click.echo("  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths)).rstrip())


def _format_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if abs(value) < 10 else f"{value:.1f}"
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in str(value))
    encoding = _get_stdout_encoding()
    return text.encode(encoding, "backslashreplace").decode(encoding)  # before padding, so that columns stay aligned
