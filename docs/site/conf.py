"""Sphinx's settings for `make docs`, which builds the site from the pages that pages.py gathers."""

import sys
from pathlib import Path

from sphinx.application import Sphinx

sys.path.insert(0, str(Path(__file__).parent))

from pages import gather

project = html_title = "expfam"
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    # It copies MathJax into the site, which then needs no network.
    "sphinx-mathjax-offline",
]

myst_enable_extensions = ["html_image"]
myst_heading_anchors = 4
# Quotes stay as they were typed.
smartquotes_action = "D"
# Text that only looks like a formula stays text.
mathjax3_config = {"options": {"ignoreHtmlClass": "page", "processHtmlClass": "math"}}

default_role = "literal"
autosummary_generate = False
# The docstrings give the types in words.
autodoc_typehints = "none"
autodoc_mock_imports = ["jax", "torch"]
# scikit-learn adds these to every estimator, with links into its own manual.
ROUTING = "get_metadata_routing, set_fit_request, set_score_request"
autodoc_default_options = {"exclude-members": ROUTING}
napoleon_use_ivar = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = html_css_files = ["style.css"]
html_show_copyright = html_show_sourcelink = html_copy_source = False


def setup(app: Sphinx) -> None:
    """Sphinx calls this before it looks for pages."""
    gather(Path(app.srcdir))
