"""Commands that query a finished run."""

from pathlib import Path
from typing import Any

import click

from gnnkg.cli.common import (
    PATH,
    add_graph_options,
    device_option,
    drop_unset_options,
    json_option,
    open_run,
    plugin_option,
    print_csv,
    print_json,
    print_table,
)

ALL_KNOWN_MESSAGE = "Every candidate is already known. List them with --include-known."
SUGGESTION_SUFFIXES = (".csv", ".parquet", ".html")


@click.command()
@click.argument("run_directory", metavar="RUN", type=PATH)
@click.argument("fact", nargs=-1)
@click.option("--head", "--entity", "head")
@click.option("--relation")
@click.option("--tail")
@click.option("--top", type=int, default=10, show_default=True)
@click.option("--candidates", "candidates_path", type=PATH, help="A file of the only names to consider, one per line.")
@click.option("--queries", "queries_path", type=PATH, help="A file of triples, complete or with one ?. Prints CSV.")
@click.option("--include-known", is_flag=True, help="Also list answers that the data contains.")
@add_graph_options
@plugin_option
@json_option
def predict(
    run_directory: Path,
    fact: tuple[str, ...],
    head: str | None,
    relation: str | None,
    tail: str | None,
    candidates_path: Path | None,
    queries_path: Path | None,
    graph_options: dict[str, Any],
    as_json: bool,
    **options: Any,
) -> None:
    """Predict the missing head, relation or tail; given all three, score the triple.

    FACT is a relation and its entities, of any arity, with ? at the missing position.
    """
    has_triple_option = any(name is not None for name in (head, relation, tail))
    if [has_triple_option, bool(fact), bool(queries_path)].count(True) != 1:
        raise click.UsageError("Pass exactly one of: --head, --relation and --tail; FACT; or --queries.")
    run = open_run(run_directory, "cpu", graph_options)
    encoding = graph_options.get("encoding", "utf-8")
    if candidates_path:
        from gnnkg.inference.queries import read_names

        options["candidates"] = read_names(candidates_path, run.predictor.has_name, encoding)
    if queries_path:
        from gnnkg.inference.queries import make_answer_table, read_queries

        queries = read_queries(queries_path, run.predictor, encoding)
        answers_by_query = run.predictor.predict(queries, **options)
        if empty_count := answers_by_query.count([]):
            click.echo(f"For {empty_count} of the queries: {ALL_KNOWN_MESSAGE}", err=True)
        table = make_answer_table(queries, answers_by_query)
        return print_json(table) if as_json else print_csv(table)
    answers = run.predict(head, relation, tail, fact=[None if name == "?" else name for name in fact], **options)
    if not answers:
        click.echo(ALL_KNOWN_MESSAGE, err=True)
    return print_json(answers) if as_json else print_table(answers)


@click.command()
@click.argument("run_directory", metavar="RUN", type=PATH)
@click.option("--head", "--entity", "head", required=True)
@click.option("--relation")
@click.option("--tail", help="The default is the best prediction.")
@click.option("--top", type=int, default=10, show_default=True)
@click.option("--out", "output_path", type=PATH, help="Also plot the edges, as .png, .svg or .pdf.")
@add_graph_options
@device_option
@plugin_option
@json_option
def explain(
    run_directory: Path,
    output_path: Path | None,
    graph_options: dict[str, Any],
    device: str | None,
    as_json: bool,
    **query: Any,
) -> None:
    """Show the training triples, paths or attributes that contribute most to a prediction."""
    run = open_run(run_directory, device, graph_options)
    explanation = run.explain(**query)
    if output_path:
        from gnnkg.visualization.explanation import plot_explanation
        from gnnkg.visualization.plots import save_figure

        save_figure(plot_explanation(explanation, run.data.labels, run.data.relation_labels), output_path)
    if as_json:
        print_json(explanation)
    else:
        _print_explanation(explanation, run.data.labels, run.data.relation_labels)


def _print_explanation(
    explanation: dict[str, Any], entity_labels: dict[str, str], relation_labels: dict[str, str]
) -> None:
    labels = {"head": entity_labels, "relation": relation_labels, "tail": entity_labels}
    summary = {key: value for key, value in explanation.items() if not isinstance(value, list)}
    tables = [[{key: item["text"]} for item in explanation[key]] for key in ("paths", "similar") if key in explanation]
    tables = [rows for rows in tables or [explanation["edges"]] if rows]
    for rows in [[summary]] + tables:
        print_table({key: labels.get(key, {}).get(value, value) for key, value in row.items()} for row in rows)
        click.echo()
    if not tables:
        click.echo("Nothing in the training data raises this score.")


@click.command()
@click.argument("run_directory", metavar="RUN", type=PATH)
@click.option("--relation", help="The default is every relation.")
@click.option("--top", type=int, help="The number of suggestions.  [default: 100]")
@click.option("--out", "output_path", type=PATH, help="Write a .csv or .parquet file, or .html with explanations.")
@click.option("--check", is_flag=True, help="Instead, compare the stated precision with that on the test split.")
@add_graph_options
@device_option
@plugin_option
@json_option
def suggest(
    run_directory: Path,
    relation: str | None,
    top: int | None,
    output_path: Path | None,
    check: bool,
    graph_options: dict[str, Any],
    device: str | None,
    as_json: bool,
) -> None:
    """List the most likely missing triples of the whole graph, with their calibrated precision."""
    if output_path and check:
        raise click.UsageError("--out cannot be combined with --check.")
    if output_path and output_path.suffix.lower() not in SUGGESTION_SUFFIXES:
        raise click.UsageError(f"--out must end in .csv, .parquet or .html, got {str(output_path)!r}.")
    from gnnkg.inference.suggest import describe_precision_limits

    run = open_run(run_directory, device, graph_options)
    if check:
        report = run.check_suggestions(relation, top)
        if as_json:
            return print_json(report)
        print_table(report["tenths"])
        test_count = report["test_facts"]
        return click.echo(f"Average precision {report['average_precision']:.4f}, on {test_count:,} test triples.")
    rows = run.suggest(relation, **drop_unset_options({"top": top}))
    if caveat := describe_precision_limits(run.predictor, rows):
        click.echo(caveat, err=True)
    if output_path:
        from gnnkg.inference.suggestion_page import write_suggestions

        write_suggestions(run.predictor, rows, output_path)
    if as_json:
        return print_json(rows)
    if output_path:
        return click.echo(output_path)
    return print_table(run.data.apply_labels(row) | {key: row[key] for key in ("score", "precision")} for row in rows)


@click.command()
@click.argument("run_directory", metavar="RUN", type=PATH)
@click.option("--entity", required=True)
@click.option("--top", type=int, default=10, show_default=True)
@add_graph_options
@plugin_option
@json_option
def similar(run_directory: Path, entity: str, top: int, graph_options: dict[str, Any], as_json: bool) -> None:
    """List the entities that are most similar to one."""
    rows = open_run(run_directory, "cpu", graph_options).similar(entity, top)
    if not rows:
        click.echo(f"No entity is similar to {entity}.", err=True)
    return print_json(rows) if as_json else print_table(rows)


COMMANDS = [predict, explain, suggest, similar]
