"""Fallback fonts for the characters that the default font lacks, such as CJK."""

import contextlib

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

PLACEHOLDER_FAMILY = "Last Resort"  # it has a box for every character


def add_fallback_fonts(figure: Figure) -> list[str]:
    """Add installed fonts to the figure's text until they cover it, and return the characters that none has."""
    for axes in figure.axes:  # tick labels have no text until they are requested or drawn
        axes.get_xticklabels()
        axes.get_yticklabels()
    texts = figure.findobj(Text)
    missing = {character for text in texts for character in text.get_text() if character.isprintable()}
    missing -= _find_covered(font_manager.get_font(font_manager.findfont(font_manager.FontProperties())), missing)
    if not missing:
        return []
    coverage = _compute_coverage(missing)
    families = []
    while any(covered & missing for covered in coverage.values()):
        family = max(coverage, key=lambda name: (len(coverage[name] & missing), "Sans" in name))
        families.append(family)
        missing -= coverage[family]
    for text in texts:
        text.set_fontfamily([*text.get_fontfamily(), *families])
    return sorted(missing)


def _compute_coverage(characters: set[str]) -> dict[str, set[str]]:
    """Return those of `characters` that each installed font family has."""
    manager = font_manager.fontManager
    # Matplotlib's cache omits the fonts that were installed after its first use.
    for path in sorted(set(font_manager.findSystemFonts()) - {entry.fname for entry in manager.ttflist}):
        with contextlib.suppress(OSError, RuntimeError):  # unreadable, or a bitmap font
            manager.addfont(path)
    # The last entry of a family, which is kept, is the closest to the regular style.
    entries = sorted(manager.ttflist, key=lambda entry: (entry.style == "normal", entry.weight == 400))
    coverage = {}
    for family, entry in sorted({entry.name: entry for entry in entries}.items()):
        if not family.startswith(PLACEHOLDER_FAMILY):
            with contextlib.suppress(OSError):  # uninstalled since it was cached
                coverage[family] = _find_covered(FT2Font(entry.fname), characters)
    return coverage


def _find_covered(font: FT2Font, characters: set[str]) -> set[str]:
    code_points = font.get_charmap()
    return {character for character in characters if ord(character) in code_points}
