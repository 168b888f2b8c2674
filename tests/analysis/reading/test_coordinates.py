"""Swept options and ratios as coordinates, and errors in the commands, on real stores."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from support import cli, rows, small

import wl1lab
from wl1lab import analysis
from wl1lab.analysis import internal
from wl1lab.analysis.reading.dataset import curves

AWKWARD = r"[a_1] & 50% #{x} ~^\ $<|>--"
PENALTIES = [0.05, 0.3, 2.0, 12.0]


def in_db(data):
    return 20 * np.log10(data.relative_error.astype(float))


@pytest.fixture(scope="module")
def store(client, tmp_path_factory):
    algorithms = [
        {"name": "lasso", "penalty": PENALTIES, "known_weight": [0.5, 1]},
        {"name": "lasso", "penalty": {"rule": "least_error"}, "label": AWKWARD},
    ]
    path = tmp_path_factory.mktemp("options") / "store.zarr"
    wl1lab.run(small(20, algorithms, noise_std=0.2, known=3), path, client, progress=False)
    return path


@pytest.fixture(scope="module")
def data(store):
    return wl1lab.open_store(store)


def test_an_option_has_its_plain_name_wherever_that_is_free(data):
    label, found = "lasso(known_weight=0.5, penalty=2)", analysis.errors(data)
    assert (data.option_penalty.dims, data.penalty.ndim) == (("algorithm",), 3)
    assert found.penalty.dims == found.known_weight.dims == ("algorithm",)
    assert found.known_weight.sel(algorithm=AWKWARD) == 0  # the problem's
    for whole in (data, found, analysis.transitions(data)):
        assert analysis.select(whole, penalty=2, known_weight=0.5).algorithm.values == [label]
    one = analysis.errors(data.sel(algorithm=label).isel(cell=0))
    assert (one.penalty.values, one.known_weight.values) == ([2], [0.5])
    with pytest.raises(KeyError, match=r"it takes \[0.05, 0.3, 2.0, 12.0\]"):
        analysis.select(data, penalty=3)


def test_an_option_can_be_a_dimension(data):
    label = "lasso(known_weight=0.5, penalty=2)"
    expected = pytest.approx(in_db(data).sel(algorithm=label).median("seed").values)
    line = analysis.cube(analysis.errors(analysis.select(data, known_weight=0.5))).error_db
    assert line.dims == ("penalty", "m")
    assert line.sel(penalty=2).values == expected
    assert line.sel(algorithm=label).values.ravel() == expected
    lassos = analysis.select(data, penalty=PENALTIES)
    both = in_db(analysis.cube(lassos, "penalty", "known_weight")).median("seed")
    assert both.sel(algorithm="lasso", penalty=2, known_weight=0.5).values == expected
    with pytest.raises(analysis.AnalysisError, match="has no penalty"):
        analysis.cube(data, "penalty")


def test_a_curve_can_run_along_an_option(data):
    last = analysis.select(data, m=28)
    found = analysis.transitions(last, "error_db", at=-10, along="penalty")
    assert list(found.algorithm) == ["lasso(known_weight=0.5)", "lasso(known_weight=1)"]
    medians = in_db(analysis.select(last, known_weight=1, penalty=[2, 12])).median("seed").values
    share = np.interp(-10, medians.ravel(), [0, 1])
    assert 0 < share < 1
    assert found.penalty50[1].item() == pytest.approx(2 * 6**share)


def test_a_noisy_summary_shows_the_error_unasked(store, data):
    table = rows(cli("summary", store, "--csv").stdout)
    assert [float(row["error_db"]) for row in table] == pytest.approx(
        in_db(data).median("seed").values.ravel()
    )
    assert all(float(r["error_db_low"]) < float(r["error_db_high"]) for r in table)
    assert (table[0]["penalty"], table[0]["known_weight"]) == ("0.05", "0.5")
    assert [table[i]["knows_signal"] for i in (0, -1)] == ["False", "True"]
    text = cli("summary", store).stdout
    assert all(words in text for words in ("predicted_error_db", f"{AWKWARD}, knowing x"))
    assert "predicted_error_db" not in cli("summary", store, "--no-theory").stdout
    misses = rows(cli("summary", store, "--csv", "--measure", "misses").stdout)
    assert [float(r["misses"]) for r in misses] == [*data.misses.median("seed").values.flat]


def test_a_summary_compares_errors_and_finds_levels(store, data):
    text = cli("summary", store, "--against", AWKWARD).stdout
    assert f"Against {AWKWARD}, knowing x" in text
    assert "in error_db: the median" in text
    row = rows(
        cli("summary", store, "--against", AWKWARD, "--measure", "error_db", "--csv").stdout
    )[0]
    gaps = (in_db(data)[0, 0] - in_db(data)[-1, 0]).values
    assert float(row["difference"]) == pytest.approx(np.median(gaps), abs=1e-3)
    found = rows(cli("summary", store, "--transitions", "--level", -10, "--csv").stdout)
    assert float(found[0]["m50"]) == analysis.transitions(data, "error_db", at=-10).m50[0, 0]
    for mistake in (
        ["--transitions", "--measure", "error_db"],
        ["--measure", "nothing"],
        ["--level", "nan"],
        ["--csv", "--latex"],
        ["--against", AWKWARD, "--measure", "support_size"],
    ):
        assert cli("summary", store, *mistake).exit_code == 2


def test_latex_escapes_what_users_wrote(store, tmp_path):
    wishes = [], ["--transitions"], ["--against", AWKWARD]
    text = "\n".join(cli("summary", store, "--latex", *more).stdout for more in wishes)
    assert text.count(r"\toprule") == 5
    assert r"{[}a\_1{]} \& 50\% \#\{x\} \textasciitilde{}" in text
    for table in re.findall(r"(?s)tabular}{(\w+)}(.*?)\\end", text):
        lines = [line for line in table[1].splitlines() if " & " in line]
        assert {line.count(" & ") + 1 for line in lines} == {len(table[0])}
    if shutil.which("pdflatex"):
        start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        (tmp_path / "t.tex").write_text(f"{start}\n{text}\n\\end{{document}}")
        subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, check=True)


def test_a_plane_of_ratios_has_those_two_dimensions(run, tmp_path):
    ratios = {"delta": [0.25, 0.5], "rho": np.arange(1, 20) / 20}
    problem = {"n": 40, "known_fraction": 0.3, **ratios}
    data = run(wl1lab.Sweep(seeds=10, problem=problem, algorithm="basis_pursuit"))
    assert analysis.cube(analysis.errors(data)).error_db.dims == ("algorithm", "delta", "rho")
    assert [len(curves(data, name)[1]) for name in ("rho", "k", "delta", "m")] == [2, 2, 19, 19]
    assert internal.best_axis(data) == "rho"
    table = rows(cli("summary", tmp_path / "store.zarr", "--transitions", "--csv").stdout)
    assert [row["delta"] for row in table] == ["0.25", "0.5"]
    assert all(0.2 < float(row["rho50"]) < 0.7 for row in table)
    # At m = 10 each k comes twice, on the same instances, which is no more evidence than once.
    twice = analysis.select(data, delta=0.25)
    once = twice.isel(cell=np.unique(twice.k, return_index=True)[1])
    wide, narrow = (analysis.transitions(part, along="k") for part in (twice, once))
    assert (wide.high - wide.low).item() >= (narrow.high - narrow.low).item()


def test_an_adaptive_sweep_finds_where_the_median_error_crosses_a_level(run):
    def sweep(m, seeds=1):
        return small(seeds, {"name": "lasso", "penalty": 0.3}, noise_std=0.2, m=m)

    rule = {"rule": "adaptive", "measure": "error_db", "level": -15, "precision": 0.04}
    found = analysis.transitions(run(sweep(rule)), "error_db", at=-15).squeeze()
    assert found.high - found.low <= 0.08 * found.m50
    grid = run(sweep([int(found.low) - 1, int(found.high) + 2], 200), "grid.zarr")
    before, after = in_db(grid).median("seed").values.ravel()
    assert before > -15 > after
    for mistake, words in (({"measure": "psnr"}, "not one of"), ({"level": -200}, "at least")):
        with pytest.raises(wl1lab.SweepError, match=words):
            run(sweep(rule | mistake), "refused.zarr")


def test_verify_sees_a_change_in_the_errors_that_no_verdict_shows(run, verify, tmp_path):
    def sweep(penalty, first_seed):
        algorithm = {"name": "lasso", "penalty": penalty, "label": "ours"}
        top = {"first_seed": first_seed, "criterion": {"name": "relative_error"}}
        return small(100, algorithm, top, noise_std=0.2, m=35)

    for name, arguments in {"a": (1.0, 0), "b": (1.0, 100), "c": (3.0, 100)}.items():
        assert not run(sweep(*arguments), f"{name}.zarr").recovered.any()
    assert verify("b.zarr", against=tmp_path / "a.zarr")
    assert "error_db" in verify("c.zarr", against=tmp_path / "a.zarr").changed_results[0]
