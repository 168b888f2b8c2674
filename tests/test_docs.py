"""The examples in docstrings, pages and notebooks run as written."""

import doctest
import importlib
import re
import shutil

import nbclient
import nbformat
import pytest
from support import ROOT

import wl1lab
from wl1lab.pipeline.running.cluster_file import read_cluster

FOLDERS = ("solvers", "analysis", "pipeline")
WITH_EXAMPLES = [
    ".".join(p.relative_to(ROOT).with_suffix("").parts)
    for f in FOLDERS
    for p in sorted((ROOT / f).rglob("*.py"))
    if ">>>" in p.read_text()
]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_docstring_examples(name):
    failed, attempted = doctest.testmod(importlib.import_module(f"wl1lab.{name}"))
    assert attempted > failed == 0


def test_every_export_exists():
    for package in (wl1lab, wl1lab.analysis, wl1lab.cluster, wl1lab.solvers):
        assert all(getattr(package, name) is not None for name in package.__all__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_files_and_code_work(page, here):
    links = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
    shutil.copy(ROOT / "examples/sweep.toml", here)
    namespace = {"__name__": "__main__"}
    for code in blocks(page, "python"):
        exec(code, namespace)
    for text in blocks(page, "toml"):
        (here / "page.toml").write_text(text)
        if text.startswith("kind"):
            assert read_cluster(here / "page.toml")
        elif text.startswith(("seeds", "title")):
            assert wl1lab.Sweep.from_file(here / "page.toml").cells


@pytest.mark.parametrize(
    "path", sorted((ROOT / "examples").glob("*.ipynb")), ids=lambda path: path.stem
)
def test_a_notebook_runs_and_draws(path, here, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(here))
    shutil.copy(ROOT / "examples/sweep.toml", here)
    notebook = nbclient.execute(nbformat.read(path, as_version=4), cwd=str(here), timeout=300)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", ()) for output in outputs)
    assert any("trials/s" in output.get("text", "") for output in outputs)
    assert not any("Warning" in output.get("text", "") for output in outputs)
