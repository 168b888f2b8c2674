"""A user's measures, criteria and reported numbers, in new stores and in finished ones."""

from functools import partial

import numpy as np
import pytest
from support import assert_same_results, small

import wl1lab
from wl1lab import StoreError, SweepError, analysis, solvers
from wl1lab.pipeline.store.writer import writing

SCORES = """import numpy as np
def misfit(estimate, A, y, m): return np.sum((A @ estimate - y) ** 2) / m
def near(estimate, x, share=0.5): return np.linalg.norm(estimate - x) <= share * np.linalg.norm(x)
"""
HALF = {"name": "relative_error", "tolerance": 0.5}


@pytest.fixture(autouse=True)
def scores(here):
    (here / "scores.py").write_text(SCORES)


def sweep(seeds=12, **top):
    return small(seeds, ["omp", "basis_pursuit"], top)


def test_own_measures_and_criteria_are_stored_compared_and_verified(run, verify, here):
    measure = {"name": "scores.py:misfit", "better": "smaller"}
    data = run(sweep(criterion="scores.py:near", extra_criteria=[HALF], measures=[measure]))
    assert data.recovered.equals(data.recovered_relative_error)
    assert 0 < data.recovered.mean() < 1
    trial = wl1lab.run_trial("omp", 40, 6, 20, 3)
    misfit = np.mean((trial.instance.A @ trial.estimate - trial.instance.y) ** 2)
    assert data.misfit[0, 1, 3] == pytest.approx(misfit, rel=1e-6, abs=1e-12)
    assert analysis.compare(data, "omp", "misfit").wins.sum() > 10
    assert verify().verdict == "nothing compared"
    assert str(verify(files=["scores.py"])) == "same: 72 trials compared"
    (here / "scores.py").write_text(SCORES.replace("/ m", "/ 2"))
    assert "misfit" in verify(files=["scores.py"]).changed_results[0]


def test_a_tolerance_is_worked_out_from_stored_values_without_a_rerun(run, monkeypatch):
    before, added = run(sweep()), {"extra_criteria": [HALF, HALF | {"tolerance": 0.9}, "support"]}
    fresh = run(sweep(**added), "fresh.zarr")
    monkeypatch.delattr("wl1lab.pipeline.running.session.Session.execute")
    after = run(sweep(**added))
    assert_same_results(after, fresh)
    assert after.run.equals(before.run)
    assert after["recovered_relative_error_0.9"].sum() > after.recovered_relative_error.sum()


def test_a_measure_added_later_equals_a_fresh_one_and_only_what_is_needed_is_rerun(run, verify):
    before = run(sweep())
    assert (run(sweep(extra_criteria=["signs"])).run == before.recovered).all()
    added = {
        "extra_criteria": ["signs"],
        "measures": ["scores.py:misfit"],
        "eta_supports": "signal",
    }
    run(sweep(13, **added))
    assert run(sweep(14)).misfit.isnull().all(["algorithm", "cell"]).sum() == 1
    assert verify(files=["scores.py"])
    after = run(sweep(14, **added))
    assert_same_results(after, run(sweep(14, **added), "fresh.zarr"))
    assert after.seconds[..., :12].equals(before.seconds)


def test_a_changed_measure_is_refused_and_can_be_redone_alone(run, here):
    before = run(sweep(measures="scores.py:misfit"))
    (here / "scores.py").write_text(SCORES.replace("/ m", "/ m + 1"))
    with pytest.raises(StoreError, match=r"misfit with other code.*--redo 'misfit'"):
        run(sweep(measures="scores.py:misfit"))
    with pytest.raises(StoreError, match="that this sweep leaves out"):
        run(sweep(5, measures="scores.py:misfit"), redo="misfit")
    after = run(sweep(measures="scores.py:misfit"), redo="misfit")
    np.testing.assert_allclose(after.misfit, before.misfit + 1, rtol=1e-6)
    assert after.seconds.equals(before.seconds)


def test_redoing_a_measure_with_a_typing_error_erases_nothing(run, here):
    asked = {"measures": ["scores.py:misfit"]}
    before = run(sweep(3, **asked)).misfit.load()
    (here / "scores.py").write_text(SCORES.replace("np.sum", "np.summ"))
    with pytest.raises(StoreError, match=r"summ.*Nothing was erased"):
        run(sweep(3, **asked), redo="misfit")
    assert wl1lab.open_store("store.zarr").misfit.equals(before)


def test_a_search_on_an_added_measure_finds_it_in_all_the_trials_before(run):
    def search(**rule):
        top = {"measures": ["scores.py:misfit"], "extra_criteria": ["scores.py:near"]}
        m = {"rule": "adaptive", "precision": 0.15} | rule
        return small(1, "omp", top if rule else {}, m=m)

    run(search())
    data = run(search(measure="recovered_near"))
    assert data.recovered_near.count() == data.misfit.count() == data.recovered.count()
    assert run(search(measure="recovered_near"), redo="misfit").misfit.equals(data.misfit)


def test_a_measure_is_told_the_noise_that_an_snr_gives():
    def noise(noise_std=1.0):
        return noise_std

    trial = small(1, "omp", {"measures": [noise]}, m=16, snr_db=20).trial("omp", 0, 0)
    clean = trial.instance.A @ trial.instance.x
    assert trial.record["noise"] == pytest.approx(np.linalg.norm(clean) / 4 / 10)


def test_a_sweep_or_its_files_let_verify_rerun_partials_and_arrays(run, verify, here):
    def shifted(A, y, picks, shift=0):
        return np.eye(40)[picks + shift].sum(0)

    tables = [{"name": partial(shifted, shift=s), "picks": np.arange(3)} for s in (1, 2)]
    run(mine := small(2, tables))
    assert str(verify(files=mine)) == "same: 12 trials compared"
    (here / "other.py").write_text(
        "from functools import partial\ndef f(A, y, picks): return picks"
    )
    assert verify(files="other.py").verdict == "nothing compared"
    np.save("picks.npy", np.arange(40))
    run(small(2, {"name": "other.py:f", "picks": np.arange(40)}), "other.zarr")
    assert str(verify("other.zarr", files=["other.py", "picks.npy"])) == "same: 6 trials compared"


def test_another_tolerance_never_hides_under_a_stored_name(run):
    run(sweep(extra_criteria=[HALF]))
    with pytest.raises(StoreError, match="recovered_relative_error with other tolerance"):
        run(sweep(extra_criteria=[HALF | {"tolerance": 0.1}]))


def test_a_broken_measure_costs_no_finished_trial(run, here):
    before = run(sweep())
    (here / "scores.py").write_text(SCORES.replace("/ m", "/ nothing"))
    with pytest.warns(UserWarning, match="scores.py:misfit raised NameError"):
        after = run(sweep(measures="scores.py:misfit"))
    assert after.drop_vars("misfit").equals(before)
    (here / "scores.py").write_text(SCORES)
    assert run(sweep(measures="scores.py:misfit")).misfit.notnull().all()


@pytest.mark.parametrize(
    ("top", "words"),
    [
        ({"measures": [lambda x: 1]}, "cannot take the name '<lambda>'"),
        ({"measures": [{"name": "scores.py:misfit", "label": "m"}]}, "cannot take the name 'm'"),
        ({"measures": [{"name": lambda truth: 1, "label": "a"}]}, "needs truth"),
        ({"measures": ["psnr"]}, "unknown measure"),
        ({"extra_criteria": [{"name": "signs", "label": "a/b"}]}, "cannot name a variable"),
    ],
)
def test_a_bad_score_is_refused(top, words):
    with pytest.raises(SweepError, match=words):
        sweep(**top)


def test_a_criterion_must_give_a_verdict():
    with pytest.raises(ValueError, match="not True or False"):
        wl1lab.run_trial("omp", 40, 6, 20, 0, criterion="scores.py:misfit")


def traced(A, y, k, repeats=1):
    errors = [np.linalg.norm(y - A @ solvers.omp(A, y, k=j + 1).x) for j in range(k)]
    return {"x": solvers.omp(A, y, k=k).x, "iterations": k * repeats, "trace": errors * repeats}


def test_reported_numbers_and_traces_are_stored_and_grow(run, verify):
    run(small(4, "omp"))
    run(small(4, traced))
    data = run(small(5, ["omp", {"name": traced, "repeats": [1, 20]}]))
    assert data.trace.dims == ("algorithm", "cell", "seed", "trace_step")
    assert data.trace.count("trace_step").max(["cell", "seed"]).values.tolist() == [0, 6, 120]
    assert data.iterations[1:].equals(data.trace.count("trace_step")[1:].astype("f4"))
    expected = wl1lab.run_trial(traced, 40, 6, 20, 2).record["trace"]
    np.testing.assert_allclose(data.trace[1, 1, 2, :6], expected, rtol=1e-6)
    assert verify()


def test_one_name_cannot_be_both_a_number_and_a_vector(run):
    run(small(2, traced))
    with pytest.warns(UserWarning, match="trace is a number in some trials and a vector in others"):
        data = run(small(2, lambda A, y: {"x": y @ A, "trace": 1}))
    assert data.status.max(["cell", "seed"]).values.tolist() == [1, 3]


def test_a_store_from_before_a_key_existed_resumes_and_gains_it(run, tmp_path):
    run(small(2, "omp"))
    with writing(tmp_path / "store.zarr") as store:
        del store.sweep["cells"]["correlation"], store.arrays.items["correlation"]
        store.commit()
    assert "correlation" not in wl1lab.open_store(tmp_path / "store.zarr")
    whole = small(3, "omp", matrix=["gaussian", "correlated"])
    assert_same_results(run(whole), run(whole, "fresh.zarr"))
