"""Commands that inspect data, and train, evaluate and export one run."""

from pathlib import Path
from typing import Any

import click

import gnnkg
from gnnkg.cli.common import (
    PATH,
    add_graph_options,
    data_options,
    device_option,
    drop_unset_options,
    json_option,
    open_run,
    plugin_option,
    print_json,
    print_table,
    set_option,
    split_option,
)

# The keys of `result.json` that `train` prints, and their row labels.
RESULT_ROWS = {
    "valid": "valid",
    "test": "test",
    "test_without_mirrors": "test, without leakage",
    "popularity": "test, by popularity alone",
}
MAX_LISTED_ITEMS = 4


@click.command()
@click.argument("data", required=False)
@click.option(
    "--model",
    help="encoder+decoder, a decoder alone, paths, nbfnet, on2vec, typer or cotsae.  [default: compgcn+conve]",
)
@click.option(
    "--ablation",
    multiple=True,
    metavar="A,B",
    help="Any of rat, rat-receivers, wni, wsi, ltr; for paths, no-links and others.",
)
@click.option("--pool", type=int, help="For the rat ablations: the number of entities to sample from.")
@click.option("--recipe", help="fast, paper, or a YAML file of settings.  [default: fast]")
@set_option
@click.option("--epochs", type=int)
@click.option("--seed", type=int, help="[default: 0]")
@device_option
@click.option("--out", type=PATH, help="The run directory. The default is under runs/.")
@click.option("--from", "start_from", type=PATH, help="Initialize from this run's weights; the graph may have grown.")
@click.option("--train-on-all", is_flag=True, help="Train on all splits, with no held-out triples.")
@data_options
@click.option("--tensorboard", is_flag=True, help="Also log to RUN/tensorboard.")
@plugin_option
@json_option
def train(
    data: str | None, ablation: tuple[str, ...], overrides: dict[str, str], as_json: bool, **options: Any
) -> None:
    """Train on DATA: a name, a file, or a directory or zip of splits. The default is umls.

    To resume a run, repeat its command or pass only --out.
    """
    run = gnnkg.train(
        data, ablation=",".join(ablation) if ablation else None, settings=overrides, **drop_unset_options(options)
    )
    if as_json:
        return print_json(run.result | {"path": str(run.path)})
    print_table({"split": label} | run.result[key] for key, label in RESULT_ROWS.items() if run.result.get(key))
    if leaked_count := run.result.get("mirrored_in_test"):
        test_count = len(run.data.test)
        click.echo(f"{leaked_count:,} of the {test_count:,} test triples have an inverse or duplicate in training.")
    return click.echo(f"Saved in {run.path}")


@click.command()
@click.argument("run_directory", metavar="RUN", type=PATH)
@split_option
@click.option("--by", help="Break the result down by relation, side, category, degree, arity or kind.")
@add_graph_options
@device_option
@plugin_option
@json_option
def evaluate(
    run_directory: Path, split: str, by: str | None, graph_options: dict[str, Any], device: str | None, as_json: bool
) -> None:
    """Compute the filtered ranking metrics of a held-out split."""
    run = open_run(run_directory, device, graph_options)
    result = run.breakdown(by, split) if by else run.evaluate(split)
    if as_json:
        return print_json(result)
    metrics_by_group = result if by else {split: result}
    return print_table({by or "split": group} | metrics for group, metrics in metrics_by_group.items())


@click.command()
@click.argument("data")
@click.option("--model", help="Read the data as this model's task does, such as typer or cotsae.")
@data_options
@set_option
@json_option
def inspect(data: str, model: str | None, overrides: dict[str, str], as_json: bool, **options: Any) -> None:
    """Describe DATA: sizes, degrees, components, duplicates, leaks and unseen entities."""
    from gnnkg.config.resolve import get_setting_parameters, require_unambiguous
    from gnnkg.data.statistics import describe_dataset
    from gnnkg.datasets.catalog import get_default_model
    from gnnkg.pipeline.run_spec import RunSpec

    overrides = overrides | drop_unset_options(options)
    run_spec = RunSpec.create(model or get_default_model(data) or "distmult", overrides=overrides)
    require_unambiguous(overrides, get_setting_parameters({"data": run_spec.model.reader}))
    report = describe_dataset(run_spec.read_data(data))
    if as_json:
        return print_json(report)
    notes = report.pop("notes")
    print_table({"property": key.replace("_", " "), "value": _format_statistic(value)} for key, value in report.items())
    return click.echo("\n".join(["", *notes]))


def _format_statistic(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_format_statistic(item)}" for key, item in value.items())
    if isinstance(value, list):
        items = [" ~ ".join(item) if isinstance(item, list) else item for item in value[:MAX_LISTED_ITEMS]]
        if len(value) > MAX_LISTED_ITEMS:
            items.append(f"{len(value) - MAX_LISTED_ITEMS} more")
        return "; ".join(items) or "none"
    return f"{value:,.1f}" if isinstance(value, float) else f"{value:,}"


@click.command()
@click.argument("run_directory", metavar="RUN", type=PATH)
@click.option("--what", default="embeddings", show_default=True, help="Or ranks, rules, levels, proposals or matches.")
@click.option("--raw", is_flag=True, help="The embedding matrices, before the encoder.")
@split_option
@click.option("--format", "suffix", type=click.Choice(["csv", "parquet", "nt"]), default="csv", show_default=True)
@click.option("--out", "output_directory", type=PATH, help="The output directory. The default is RUN/export.")
@device_option
@plugin_option
def export(
    run_directory: Path,
    what: str,
    raw: bool,
    split: str,
    suffix: str,
    output_directory: Path | None,
    device: str | None,
) -> None:
    """Write embeddings, per-query ranks or a model's own tables, by name."""
    from gnnkg.inference.export import write_tables

    tables = gnnkg.load(run_directory, device).tables(what, raw, split)
    ending = f"-raw.{suffix}" if raw else f".{suffix}"
    frames = {name + ending: frame for name, frame in tables.items()}
    for path in write_tables(frames, output_directory or run_directory / "export", overwrite=output_directory is None):
        click.echo(path)


@click.command()
@click.argument("run_directory", metavar="RUN", type=PATH)
@click.option("--relation", help="For HAKE: histograms of this relation's moduli and phases.")
@click.option("--head", help="For HAKE, with --tail: the pair in polar coordinates.")
@click.option("--tail")
@click.option("--out", "output_path", type=PATH, help="A .png, .svg or .pdf file. The default is in RUN.")
@plugin_option
def plot(run_directory: Path, output_path: Path | None, **polar_options: str | None) -> None:
    """Plot the training curves, or HAKE's moduli and phases."""
    from gnnkg.visualization import plots

    if drop_unset_options(polar_options):
        figure = plots.plot_polar(gnnkg.load(run_directory, "cpu"), **polar_options)
        output_path = output_path or run_directory / "polar.png"
    else:
        figure = plots.plot_curves(run_directory)
        output_path = output_path or run_directory / "curves.png"
    plots.save_figure(figure, output_path)
    click.echo(output_path)


COMMANDS = [train, evaluate, inspect, export, plot]
