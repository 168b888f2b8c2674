"""Sphinx's settings. The pages are plain Markdown, so that they also read well in a checkout."""

import inspect
import re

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
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
napoleon_google_docstring = False
napoleon_use_ivar = True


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


def setup(app):
    app.connect("source-read", _add_contents)
