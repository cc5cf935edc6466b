"""The manual as a site. In the checkout: sphinx-build -c docs . site"""

project = "gnnkg"
extensions = ["myst_parser"]
root_doc = "docs/contents"
include_patterns = ["docs/contents.rst", "*.md", "docs/*.md", "ablations/results/*/report.md", "benchmarks/*/*.md"]
include_patterns += ["gnnkg/datasets/bundled/README.md"]
myst_heading_anchors = 3
myst_enable_extensions = ["html_image"]
suppress_warnings = ["misc.highlighting_failure", "toc.not_included"]
html_theme = "furo"
html_title = "gnnkg"
