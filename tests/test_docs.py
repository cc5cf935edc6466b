"""The documentation's examples run as written, and its links resolve."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from helpers import write_file

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def find_examples(page):
    return [block for block in CODE_BLOCK.findall(page.read_text("utf-8")) if block[1] or block[0] in ("sh", "python")]


@pytest.mark.slow
@pytest.mark.parametrize("page", filter(find_examples, PAGES), ids=lambda page: page.stem)
def test_examples_run(page, cli):
    namespace = {}
    for language, file_name, text in find_examples(page):
        if file_name:
            write_file(file_name, text)
        elif language == "python":
            exec(text, namespace)
        else:
            for program, *arguments in map(shlex.split, text.splitlines()):
                assert program == "gnnkg" and cli(*arguments).strip()


def test_generated_reference_is_current():
    for path, text in runpy.run_path(str(ROOT / "docs" / "reference.py"))["render_pages"]().items():
        assert path.read_text("utf-8") == text, "Run: python docs/reference.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
