"""Write api.md and settings.md from the code's signatures and docstrings. A test checks that they are current."""

import inspect
import re
from annotationlib import Format
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gnnkg
from gnnkg import registry
from gnnkg.config.resolve import INTERNAL_SETTINGS
from gnnkg.config.schema import resolve
from gnnkg.losses import LOSSES
from gnnkg.models.encoder_decoder.spec import DECODERS, ENCODERS
from gnnkg.plugins import is_plugin
from gnnkg.training.trainer import Trainer

SECTION_PATTERN = re.compile(r"^(Args|Attributes|Returns|Example):\n((?:    .*\n?|\n(?=    ))+)", re.MULTILINE)
ENTRY_PATTERN = re.compile(r"^    (\w+(?:, \w+)*): (.*(?:\n        .*)*)", re.MULTILINE)
GENERATED_NOTICE = "`python docs/reference.py` writes this page from the code."
SETTINGS_INTRODUCTION = f"""# Settings

Give a setting as `--set name=value`, or as a keyword of `gnnkg.train`. Where two parts of a run share a name, write the
part too, as in `encoder.dropout`. The defaults below are the constructors'. A [recipe](runs.md#settings-and-recipes)
replaces many of them, and a run's `run.json` lists the values that it had. {GENERATED_NOTICE}
"""
PUBLIC_METHODS = {
    "Graph": "from_triples from_edges triples without",
    "GCN": "forward reset_parameters",
    "Decoder": "query compare",
    "LinkPredictor": "forward encode scorer",
    "Evaluator": "evaluate",
    "Paths": "scorer",
    "NBFNet": "forward scorer",
    "NBFNetConv": "forward",
    "Run": "evaluate breakdown predict score explain suggest check_suggestions similar on tables",
}
HIDDEN_SETTINGS = {key.partition(".")[2] for key in INTERNAL_SETTINGS}
INTERNAL_ARGUMENTS = HIDDEN_SETTINGS - {"ablation"}


def parse_docstring(component: Any) -> tuple[str, dict[str, str]]:
    """Return a docstring's prose, and its sections by title."""
    text = inspect.cleandoc(component.__doc__ or "")
    sections = {title: body.rstrip() for title, body in SECTION_PATTERN.findall(text)}
    return SECTION_PATTERN.sub("", text).strip(), sections


def parse_entries(section: str) -> dict[str, str]:
    return {
        name: " ".join(text.split()) for names, text in ENTRY_PATTERN.findall(section) for name in names.split(", ")
    }


def get_forwarding_chain(component: Any) -> list[Any]:
    """Return the component, and the parents or functions to which it forwards its keyword arguments."""
    if not isinstance(component, type):
        return [component, *filter(None, [getattr(component, "forwards_to", None)])]
    return [
        parent for parent in component.__mro__ if "__init__" in vars(parent) and parent.__module__.startswith("gnnkg")
    ]


def get_declared_parameters(component: Any) -> list[inspect.Parameter]:
    function = vars(component).get("__init__") if isinstance(component, type) else component
    declared = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values() if function else ()
    return [argument for argument in declared if argument.name != "self" and not argument.name.startswith("_")]


def get_descriptions(component: Any) -> dict[str, str]:
    """Return each parameter's description, from the component's docstring or else from a parent's."""
    descriptions: dict[str, str] = {}
    for ancestor in reversed([component, *get_forwarding_chain(component)]):
        descriptions |= parse_entries(parse_docstring(ancestor)[1].get("Args", ""))
    return descriptions


def find_forwarding_target(component: Any) -> Any:
    parameters = get_declared_parameters(component)
    if parameters and parameters[-1].kind is not inspect.Parameter.VAR_KEYWORD:
        return None
    return next((target for target in get_forwarding_chain(component) if target is not component), None)


def format_table(heading: str, rows: list[list[str]]) -> str:
    lines = [f"| {heading} |", "|---" * (heading.count("|") + 1) + "|"]
    lines += ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    return "\n".join(lines) if rows else ""


def format_default(default: Any) -> str:
    return "`" + (",".join(default) or "none" if isinstance(default, tuple) else str(default).lower()) + "`"


def render_settings(component: Any, usage: str | None) -> Iterator[str]:
    parameters = [
        parameter
        for parameter in get_declared_parameters(component)
        if parameter.default is not parameter.empty and parameter.name not in HIDDEN_SETTINGS
    ]
    sentences = [f"{usage}."] if usage else []
    if parent := find_forwarding_target(component):
        sentences.append(f"It takes the settings of {format_link(parent)}{' too' if parameters else ''}.")
    descriptions = get_descriptions(component)
    rows = [[f"`{entry.name}`", format_default(entry.default), descriptions[entry.name]] for entry in parameters]
    yield f"### {component.__name__}"
    yield " ".join(sentences)
    yield format_table("Setting | Default | Meaning", rows)


def format_link(component: Any, page: str = "") -> str:
    return f"[{component.__name__}]({page}#{component.__name__.lower()})"


def render_settings_page() -> Iterator[str]:
    yield SETTINGS_INTRODUCTION.strip()
    specs = registry.list_whole_models()
    all_specs = [registry.get_model_spec("distmult"), *specs.values()]
    models = {name: spec.model for name, spec in specs.items()}
    groups: list[tuple[str, dict[str, Any], Callable[[str], str | None]]] = [
        ("training", {"": Trainer}, lambda name: None),
        ("data", {spec.name: spec.reader for spec in all_specs}, lambda name: None),
        ("encoder", ENCODERS, lambda name: f"The encoder `{name}`"),
        ("decoder", DECODERS, lambda name: f"The decoder `{name}`"),
        ("objective", LOSSES, lambda name: f"`loss={name}`"),
        ("model", models, lambda name: f"`--model {name}`"),
        ("task", {spec.name: spec.task for spec in all_specs}, lambda name: f"For {_format_task_models(name)}"),
    ]
    for section, references, describe_usage in groups:
        yield f"## The part `{section}`"
        usages = {
            resolve(reference): describe_usage(name)
            for name, reference in references.items()
            if not is_plugin(reference)
        }
        components = list(usages)
        for component in components:
            parent = find_forwarding_target(component)
            if parent and parent not in components:
                components.append(parent)
            yield from render_settings(component, usages.get(component))


def _format_task_models(model: str) -> str:
    task = registry.get_model_spec(model).task
    names = [f"`{name}`" for name, spec in registry.list_whole_models().items() if spec.task is task]
    return ", ".join(names) or "an encoder with a decoder"


def render_api_entry(component: Any, title: str) -> Iterator[str]:
    prose, sections = parse_docstring(component)
    descriptions = get_descriptions(component)
    parameters = [entry for entry in get_declared_parameters(component) if entry.name not in INTERNAL_ARGUMENTS]
    yield title
    if get_declared_parameters(component):
        signature = inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])
        text = re.sub(r"<(?:class '[\w.]*?|function )(\w+)(?:'| at \w+)>", r"\1", str(signature))
        yield f"```text\n{component.__name__}{text.replace('<factory>', '{}')}\n```"
    yield prose
    rows = [[f"`{entry.name}`", descriptions[entry.name]] for entry in parameters if entry.name in descriptions]
    yield format_table("Argument | Meaning", rows)
    if parent := find_forwarding_target(component):
        page = "" if parent.__name__ in gnnkg.__all__ else "settings.md"
        yield f"Further keywords go to {format_link(parent, page)}."
    yield format_table(
        "Attribute | Meaning",
        [[f"`{name}`", text] for name, text in parse_entries(sections.get("Attributes", "")).items()],
    )
    if "Returns" in sections:
        yield "Returns: " + " ".join(sections["Returns"].split())
    if "Example" in sections:
        yield "Example:\n\n" + sections["Example"]


def render_api_page() -> Iterator[str]:
    yield f"# Python API\n\nEach name is imported from `gnnkg`. {GENERATED_NOTICE}"
    for name in gnnkg.__all__:
        component = getattr(gnnkg, name)
        yield from render_api_entry(component, f"## {name}")
        for key in PUBLIC_METHODS.get(name, "").split():
            yield from render_api_entry(getattr(component, key), f"### {name}.{key}")


def render_pages() -> dict[Path, str]:
    blocks_by_name = {"api.md": render_api_page(), "settings.md": render_settings_page()}
    return {
        Path(__file__).with_name(name): "\n\n".join(filter(None, blocks)) + "\n"
        for name, blocks in blocks_by_name.items()
    }


if __name__ == "__main__":
    for path, text in render_pages().items():
        path.write_text(text, "utf-8")
