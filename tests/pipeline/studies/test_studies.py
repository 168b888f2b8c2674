import json
from html.parser import HTMLParser

import numpy as np
import pytest
from support import ROOT, cli, small

import wl1lab
from wl1lab import analysis
from wl1lab.analysis.internal import STUDIES, Verdict
from wl1lab.analysis.statistics.claims import Quantity, judge, share
from wl1lab.pipeline.studies import catalogue as studies


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    out = tmp_path_factory.mktemp("quick")
    return out, cli("reproduce", "--quick", "--out", out)


def test_a_quick_run_writes_everything_and_says_what_it_is(quick):
    out, result = quick
    assert result.exit_code == 0
    assert "quick run" in result.stdout
    assert "quick run" in (out / "report.html").read_text()
    for name in studies.NAMES:
        assert (out / f"{name}.png").stat().st_size > 10_000
        assert (out / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    claims = json.loads((out / "claims.json").read_text())
    assert len(claims) == sum(len(study.claims) for study in STUDIES.values())
    assert {claim["verdict"] for claim in claims} == set(Verdict)


def test_the_studies_have_the_papers_sizes():
    sweeps = {name: studies.study_sweep(name, quick=False) for name in STUDIES}
    assert list(sweeps) == list(studies.NAMES)
    sizes = {
        name: (sweeps[name].seeds, len(sweeps[name].cells))
        for name in ("zhang-fig1", "stojnic-fig3", "stojnic-fig5")
    }
    assert sizes == {
        "zhang-fig1": (200, 9 * 23),
        "stojnic-fig3": (100, 20 * 11),
        "stojnic-fig5": (100, 10 * 11),
    }


def test_a_verdict_that_contradicts_the_record_fails_the_run(quick):
    out, _ = quick
    with wl1lab.pipeline.store.writer.writing(out / "zhang-fig7.zarr") as store:
        solves = store.arrays.items["solves"]
        solves[:] = 11 - solves[:]
    result = cli("reproduce", "Zhang_Fig7", "--quick", "--out", out)
    assert result.exit_code == 1
    assert "does not hold  bprl1-takes-fewer-solves (CONTRADICTS" in result.stdout


def test_the_docs_record_each_claims_verdict():
    rows = [
        line.split("|")[1:3]
        for line in (ROOT / "docs/claims.md").read_text().splitlines()
        if line.startswith("| `")
    ]
    recorded = {name.strip(" `"): verdict.strip(" *") for name, verdict in rows}
    assert recorded == {
        c.name: c.recorded or "not recorded" for s in STUDIES.values() for c in s.claims
    }


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [
        ([(90, 100)], "holds"),
        ([(9, 12)], "too few trials"),
        ([(90, 100), (20, 100)], "does not hold"),
        ([(0, 0)], "too few trials"),
        ([], "too few trials"),
    ],
)
def test_a_verdict_follows_from_the_intervals(counts, verdict):
    assert judge(Quantity("rate", share(*count), least=0.5) for count in counts)[0] == verdict


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href", "onerror")]

    def handle_data(self, data):
        self.text += data


def test_a_report_is_self_contained_and_labels_stay_text(run, tmp_path):
    label = '_<script>alert(1)</script>"onerror="x $\\nonsense{$ {{7*7}}'
    algorithms = ["basis_pursuit", {"name": "omp", "label": label}]
    data = run(small(algorithm=algorithms, top={"title": "<b>T"}, k=[2, 6, 12]))
    assert cli("report", tmp_path / "store.zarr", "--out", tmp_path / "r.html").exit_code == 0
    page = Page((tmp_path / "r.html").read_text())
    assert not page.tags & {"script", "b", "link"}
    assert label in page.text
    assert len(page.sources) == 4
    assert all(source.startswith("data:image/png") for source in page.sources)
    legend = analysis.plot_recovery(analysis.select(data, k=6)).get_legend()
    assert "<script>" in legend.get_texts()[1].get_text()


def test_a_partial_store_and_curves_that_never_cross_can_be_drawn(run, tmp_path):
    run(small(k=[10, 12, 14], m=[3, 4, 5]))
    with wl1lab.pipeline.store.writer.writing(tmp_path / "store.zarr") as store:
        store.reset(np.broadcast_to(np.arange(9)[:, None] < 4, store.status.shape))
    data = wl1lab.open_store(tmp_path / "store.zarr")
    assert analysis.transitions(data).m50.isnull().all()
    for plot in (analysis.plot_recovery, analysis.plot_phase_diagram, analysis.plot_eta):
        assert "48 not run" in " ".join(plot(data).get_xlabel().split())
    assert cli("report", tmp_path / "store.zarr", "--out", tmp_path / "r.html").exit_code == 0


def test_theory_for_another_matrix_is_labelled_as_the_gaussian_reference(run):
    labels = analysis.plot_recovery(run(small(matrix="dct"))).get_legend_handles_labels()[1]
    assert labels == ["basis_pursuit", "Gaussian reference"]
