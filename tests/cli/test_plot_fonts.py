"""Plots of names that the default font lacks."""

import warnings
from pathlib import Path

import matplotlib
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.figure import Figure

from gnnkg.visualization.explanation import plot_explanation
from gnnkg.visualization.plots import render_figure

EXPLANATION = {"head": "阀", "relation": "feeds", "tail": "门", "edges": []}


@pytest.fixture(autouse=True)
def system_fonts(monkeypatch):
    """The paths of the installed fonts, besides those of Matplotlib itself."""
    paths = []
    bundled = [entry for entry in font_manager.fontManager.ttflist if matplotlib.get_data_path() in entry.fname]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", bundled)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    return paths


def write_font(family, character):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 800))
    pen.lineTo((1000, 0))
    pen.closePath()
    builder = FontBuilder(1000)
    builder.setupGlyphOrder([".notdef", "triangle"])
    builder.setupCharacterMap({ord(character): "triangle"})
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "triangle": pen.glyph()})
    builder.setupHorizontalMetrics({".notdef": (1000, 0), "triangle": (1000, 0)})
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": family, "styleName": "Regular", "psName": family})
    builder.setupOS2(usWeightClass=400)
    builder.setupPost()
    path = str(Path(f"{family}.ttf").resolve())
    builder.save(path)
    return path


def plot_category_names():
    figure = Figure()
    figure.subplots().bar(["阀", "门"], [1, 2])
    return figure


@pytest.mark.parametrize("plot", [lambda: plot_explanation(EXPLANATION, {}, {}), plot_category_names])
def test_installed_fonts_draw_missing_characters(system_fonts, plot):
    system_fonts += [write_font("FirstFallback", "阀"), write_font("SecondFallback", "门")]
    with warnings.catch_warnings(action="error", category=UserWarning):
        svg = render_figure(plot(), "svg").decode()
    # The id of each outline starts with the name of its font.
    assert "FirstFallback-" in svg
    assert "SecondFallback-" in svg
    assert "LastResort" not in svg


def test_characters_without_font_warn():
    with pytest.warns(match="No installed font has the characters '门', '阀'"):
        render_figure(plot_explanation(EXPLANATION, {}, {}), "png")


def test_svg_keeps_characters_without_font_as_text():
    assert "阀</text>" in render_figure(plot_explanation(EXPLANATION, {}, {}), "svg").decode()
