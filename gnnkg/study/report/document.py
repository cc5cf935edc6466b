"""Render a document as HTML, Markdown and LaTeX, escaping its text for each."""

import base64
import dataclasses
import re
import unicodedata
from pathlib import Path
from typing import Any

import jinja2

from gnnkg.storage.directory import write_bytes, write_text

_LATEX_ESCAPES = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "-": "-{}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "†": r"$\dagger$",
}


@dataclasses.dataclass
class Section:
    title: str
    text: str = ""
    table: list[dict[str, Any]] | None = None
    image: tuple[str, bytes] | None = None  # a PNG's file name and content
    level: int = 2

    @property
    def paragraphs(self) -> list[str]:
        return [paragraph for paragraph in self.text.split("\n\n") if paragraph]


def write_document(
    title: str, sections: list[Section], output_directory: Path, formats: tuple[str, ...] = ("html", "md", "tex")
) -> Path:
    """Write `report.FORMAT` for each format, and return the first. The HTML page embeds its images."""
    for name, content in (section.image for section in sections if section.image):
        write_bytes(output_directory / name, content)
    for name in (f"report.{extension}" for extension in formats):
        write_text(output_directory / name, render_template(name, title=title, sections=sections))
    return output_directory / f"report.{formats[0]}"


def render_template(name: str, **variables: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=lambda template_name: ".html" in (template_name or ""),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["tex"] = escape_latex
    environment.filters["md"] = escape_markdown
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return environment.get_template(f"{name}.jinja").render(**variables)


def escape_latex(value: Any) -> str:
    return "".join(map(_escape_latex_character, " ".join(str(value).split())))


def _escape_latex_character(character: str) -> str:
    if character in _LATEX_ESCAPES:
        return _LATEX_ESCAPES[character]
    is_accented_latin = "À" <= character <= "ÿ" and unicodedata.decomposition(character)
    if character.isascii() or is_accented_latin or character in "ßæøÆØ":
        return character
    return f"{{[}}U+{ord(character):04X}{{]}}"  # pdflatex fails on a character that its fonts lack


def escape_markdown(value: Any) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", " ".join(str(value).split()))
