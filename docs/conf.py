"""Sphinx's settings. The pages are plain Markdown, so that they also read well in a checkout."""

import inspect
import re
from pathlib import Path

from sphinx.util.inspect import stringify_signature

import wl1lab

project, release = "wl1lab", wl1lab.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
templates_path = exclude_patterns = ["templates"]
html_theme, html_title, html_show_copyright = "furo", f"wl1lab {release}", False
myst_heading_anchors = 3

default_role = "py:obj"
add_module_names = False
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # See `_as_written`.
maximum_signature_line_length = 90
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_param = napoleon_use_rtype = False


def _directives(package):
    """By export, the directive that documents it."""
    found = {name: getattr(package, name) for name in sorted(package.__all__, key=str.lower)}
    return {
        name: "autoclass"
        if inspect.isclass(item)
        else "autofunction"
        if callable(item)
        else "autodata"
        for name, item in found.items()
        if not inspect.ismodule(item)
    }


PACKAGES = wl1lab, wl1lab.solvers, wl1lab.analysis, wl1lab.cluster
autosummary_context = {"exports": {each.__name__: _directives(each) for each in PACKAGES}}


def _add_contents(app, name, source):
    """The sidebar lists the pages of the front page's table, in its order."""
    if name == "index":
        rows = re.findall(r"^\| \[(.*?)\]\((.*?)\)", source[0], re.MULTILINE)
        pages = "\n".join(f"{title} <{page}>" for title, page in rows)
        source[0] += f"\n```{{toctree}}\n:hidden:\n{pages}\n```\n"


def _bring_in_changelog(app, name, source):
    """It lies outside this folder, so the links to it and from it have to move."""
    if name == "changes":
        text = Path(app.srcdir, "../CHANGELOG.md").read_text(encoding="utf-8")
        source[0] = text.replace("](docs/", "](")
    source[0] = source[0].replace("](../CHANGELOG.md", "](changes.md")


def _as_written(app, what, name, item, options, signature, result):
    """Annotations as the source has them; autodoc would expand ArrayLike over several lines."""
    if what != "function":
        return None
    text = stringify_signature(inspect.signature(item), unqualified_typehints=True)
    arguments, _, result = text.partition(" -> ")
    return arguments, result


def setup(app):
    app.connect("autodoc-process-signature", _as_written)
    app.connect("source-read", _bring_in_changelog)
    app.connect("source-read", _add_contents)
