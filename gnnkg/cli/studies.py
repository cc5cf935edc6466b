"""The commands `study`, `report` and `tune`."""

import re
from pathlib import Path
from typing import Any

import click

from gnnkg.cli.common import (
    PATH,
    data_options,
    device_option,
    drop_unset_options,
    plugin_option,
    print_table,
    set_option,
)

SECONDS_PER_UNIT = {"": 1, "s": 1, "m": 60, "h": 3600}


def _parse_duration(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d+\.?\d*) ?([smh]?)", text.strip())):
        raise click.BadParameter(f"expected a duration such as 90, 90s, 20m or 1.5h, got {text!r}.")
    return float(match[1]) * SECONDS_PER_UNIT[match[2]]


time_limit_option = click.option(
    "--time-limit", callback=_parse_duration, help="Stop cleanly after, say, 90s, 20m or 1h."
)


@click.command()
@click.argument("study")
@click.option("--out", type=PATH, help="The study directory. The default is studies/STUDY.")
@click.option("--data", multiple=True, help="Run on this data instead of the study's own. Can be repeated.")
@click.option("--seeds", metavar="0,1,2", help="Run these seeds instead.")
@set_option
@data_options
@click.option("--dry-run", is_flag=True, help="List the runs and estimate the time.")
@time_limit_option
@device_option
@click.option("--workers", type=click.IntRange(1), help="Concurrent runs. The default is 8 per GPU, or 1 per core.")
@click.option("--ray", metavar="ADDRESS", help="Run on this Ray cluster.")
@plugin_option
def study(
    study: str,
    out: Path | None,
    data: tuple[str, ...],
    seeds: str | None,
    overrides: dict[str, str],
    dry_run: bool,
    time_limit: float | None,
    device: str | None,
    workers: int | None,
    ray: str | None,
    **reader_options: Any,
) -> None:
    """Run STUDY and write its report. Repeating the command resumes it.

    STUDY is a YAML file, or one of quick, laptop, gcn, paper, control, paths, evidence, hake, typer, on2vec and cotsae.
    """
    from gnnkg.study.config import Grid
    from gnnkg.study.dry_run import plan_study
    from gnnkg.study.results import Results
    from gnnkg.study.runner import run_study

    settings = overrides | drop_unset_options(reader_options)
    if dry_run:
        rows = plan_study(Grid(study, data, seeds, settings), out, device)
        print_table(row | {"seconds": round(row["seconds"])} for row in rows)
        minutes = sum(row["seconds"] for row in rows) / 60
        click.echo(f"{len(rows)} runs; about {minutes:,.1f} minutes of training left on one device.")
        return
    options = drop_unset_options({"time_limit": time_limit, "device": device, "ray": ray})
    outcome = run_study(study, out, data=data, seeds=seeds, settings=settings, workers=workers, **options)
    click.echo(f"{outcome.done} runs done, {outcome.failed} failed, {outcome.left} left.")
    if outcome.done or outcome.failed:
        from gnnkg.study.report.sections import write_report
        from gnnkg.study.report.summary import summarize_results

        click.echo(summarize_results(Results([outcome.path])))
        click.echo(write_report([outcome.path]))
    if outcome.failed:
        raise click.ClickException(f"{outcome.failed} runs failed. Repeat the command to retry them.")


@click.command()
@click.argument("directories", nargs=-1, required=True, type=PATH)
@click.option("--out", type=PATH, help="Merge the directories' results into this one, and write the report there.")
@click.option(
    "--margin", type=click.FloatRange(0, 1, min_open=True), help="Equivalence margin, in MRR.  [default: 0.01]"
)
def report(directories: tuple[Path, ...], **options: Any) -> None:
    """Write a study's report as HTML, Markdown, LaTeX and CSV."""
    from gnnkg.study.report.sections import write_report

    click.echo(write_report(directories, **drop_unset_options(options)))


@click.command()
@click.argument("data")
@click.option("--model", "models", multiple=True, required=True, help="Repeat it to give several the same effort.")
@click.option("--trials", type=click.IntRange(1), default=30, show_default=True, help="For each model.")
@time_limit_option
@set_option
@data_options
@click.option("--seed", type=int, default=0, show_default=True)
@device_option
@click.option("--out", type=PATH, help="The default is studies/tune-DATA.")
@plugin_option
def tune(
    data: str,
    models: tuple[str, ...],
    trials: int,
    time_limit: float | None,
    overrides: dict[str, str],
    seed: int,
    device: str | None,
    out: Path | None,
    **reader_options: Any,
) -> None:
    """Search settings on DATA's validation split, and write the best as a recipe file."""
    from gnnkg.pipeline.train import make_slug
    from gnnkg.study import tuning

    out = out or Path("studies") / make_slug("tune", Path(data).name)
    model_time_limit = time_limit and time_limit / len(models)
    settings = overrides | drop_unset_options(reader_options)
    rows = [
        tuning.tune(data, model, out / make_slug(model), trials, model_time_limit, seed, device, settings)
        for model in models
    ]
    print_table(rows)


COMMANDS = [study, report, tune]
