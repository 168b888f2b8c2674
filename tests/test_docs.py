"""The examples in docstrings, pages and notebooks run as written."""

import doctest
import importlib
import re
import runpy
import shutil

import nbclient
import nbformat
import pytest
from pages import DOCS, blocks
from support import ROOT, cli

import wl1lab
from wl1lab.pipeline.running.cluster_file import read_cluster

FOLDERS = ("solvers", "analysis", "pipeline")
WITH_EXAMPLES = [
    ".".join(p.relative_to(ROOT).with_suffix("").parts)
    for f in FOLDERS
    for p in sorted((ROOT / f).rglob("*.py"))
    if ">>>" in p.read_text()
]
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
RUN_APART = ("tutorial.md", "developing.md")  # below, and in test_extending.py


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_docstring_examples(name):
    failed, attempted = doctest.testmod(importlib.import_module(f"wl1lab.{name}"))
    assert attempted > failed == 0


def test_every_export_exists():
    for package in (wl1lab, wl1lab.analysis, wl1lab.cluster, wl1lab.solvers):
        assert all(getattr(package, name) is not None for name in package.__all__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_work(page):
    links = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.name not in RUN_APART], ids=lambda page: page.name
)
def test_a_pages_files_and_code_work(page, here):
    shutil.copy(ROOT / "examples/sweep.toml", here)
    namespace = {"__name__": "__main__"}
    for code in blocks(page.read_text(), "python"):
        exec(code, namespace)
    for text in blocks(page.read_text(), "toml"):
        (here / "page.toml").write_text(text)
        if text.startswith("kind"):
            assert read_cluster(here / "page.toml")
        elif text.startswith(("seeds", "title")):
            assert wl1lab.Sweep.from_file(here / "page.toml").cells


def test_the_tutorial_prints_and_draws_what_it_shows(here):
    text, figures = (DOCS / "tutorial.md").read_text(), set()
    steps = re.findall(r"([^\n]*)\n\n```(toml|python|console)\n(.*?)^```", text, re.M | re.S)
    for lead, language, body in steps:
        if language != "console":
            with (here / re.search("`(.*?)`", lead)[1]).open("a") as file:
                file.write(body)
            continue
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", body, re.MULTILINE):
            program, *arguments = command.split()
            if program == "python":
                runpy.run_path(*arguments)
                figures.add((here / "recovery.png").read_bytes())
            else:
                result = cli(*arguments)
                assert result.exit_code == 0
                assert doctest.OutputChecker().check_output(shown, result.stdout, doctest.ELLIPSIS)
    assert len(figures) == 2
    assert (here / "recovery.pdf").exists()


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
