"""Sphinx's configuration for `make docs`.

The source directory is the repository's root, so that a relative link works both there and on the
site. README.md is the home page.
"""

import shutil
import sys
from pathlib import Path

from sphinx.application import Sphinx

import curiobench

sys.path.insert(0, str(Path(__file__).parent))

from generators import GENERATORS

NAVIGATION = {
    "Guides": [
        "docs/tutorial",
        "docs/bonuses",
        "docs/studies",
        "docs/sweeps",
        "docs/report",
        "docs/gymnasium",
        "docs/exchange",
    ],
    "The benchmark": [
        "docs/tasks",
        "docs/methods",
        "docs/classics",
        "docs/baselines",
        "docs/published",
        "docs/statistics",
        "docs/claims",
        "reports/tables/claims",
        "docs/performance",
    ],
    "Reference": [*GENERATORS, "docs/results", "docs/glossary", "docs/bibliography"],
    "Development": ["docs/architecture", "CONTRIBUTING", "CHANGELOG"],
}

project = "curiobench"
release = curiobench.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

root_doc = "README"
include_patterns = ["*.md", "docs/**", "reports/tables/claims.md"]
exclude_patterns = [".*", "build", "results"]
myst_heading_anchors = 4
smartquotes = False  # it would turn "--" into a dash

default_role = "code"  # docstrings quote names with single backticks
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
autodoc_preserve_defaults = True
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_copy_source = False
html_show_search_summary = False  # a browser cannot fetch the excerpts from local files
html_show_copyright = False


def append_generated_text(app: Sphinx, page: str, source: list[str]) -> None:
    """Add the navigation to the home page, and the generated content to a reference page."""
    if page == root_doc:
        for caption, pages in NAVIGATION.items():
            lines = ["", "```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```", ""]
            source[0] += "\n".join(lines)
    elif page == "reports/tables/claims":
        source[0] = f"# Verdicts on the claims\n\n{source[0]}"
    elif page in GENERATORS:
        source[0] = "\n\n".join([source[0], *GENERATORS[page]()]) + "\n"


def copy_home_page(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("source-read", append_generated_text)
    app.connect("build-finished", copy_home_page)
