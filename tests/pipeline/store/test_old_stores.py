"""Stores of the first release open whole, and mix with new trials only if they agree."""

import shutil

import pytest
from support import ROOT, snapshot

import wl1lab
from wl1lab import StoreError, Sweep, analysis
from wl1lab.analysis import internal

FORMAT_1 = ROOT / "tests/format1"
OWN = [FORMAT_1 / "own.py"]


@pytest.fixture
def unpack(tmp_path):
    def unpack(name):
        shutil.unpack_archive(FORMAT_1 / f"{name}.zarr.zip", tmp_path / "store.zarr")
        return wl1lab.open_store(tmp_path / "store.zarr")

    return unpack


def sweep(name, **changes):
    return Sweep.from_file(FORMAT_1 / f"{name}.toml", **changes)


def assert_kept(old, new, labels):
    names = [name for name in old.data_vars if name != "planned"]
    assert new[names].sel(algorithm=labels, seed=old.seed).equals(old[names].sel(algorithm=labels))


def test_an_untouched_store_verifies_extends_and_gains_the_new_variables(unpack, run, verify):
    old = unpack("spectrum")
    result = verify(sample=None)
    assert (result.verdict, result.compared) == ("same", old.status.size)
    new = run(sweep("spectrum", seeds=4))
    assert (new.status == 1).all()
    assert_kept(old, new, internal.labels(old))
    assert new.diverged.notnull().all(["algorithm", "cell"]).values.tolist() == [0, 0, 1, 1]
    assert verify(sample=None)
    assert analysis.compare(new, "cbir", "relative_error").pairs.min() == 4


def test_a_greedy_choice_among_the_columns_of_one_row_is_a_tie(unpack, run, verify):
    unpack("one_row")
    assert "tied trials keep their verdict" in str(result := verify(sample=None))
    assert result.verdict == "same"
    assert (run(sweep("one_row", seeds=14)).status == 1).all()


def test_a_revised_algorithm_is_named_and_the_others_go_on(unpack, run, verify, tmp_path):
    old = unpack("sparse")
    result = verify(sample=None)
    assert result.verdict == "changed results"
    assert all(line.startswith(("irl1 ", "and ")) for line in result.changed_results)
    assert "since 0.2.0, irl1's default rho" in str(result)
    assert_kept(old, run(sweep("sparse", seeds=3, algorithm=["basis_pursuit", "omp"])), ["omp"])
    irl1 = {"name": "irl1", "penalty": {"rule": "theory"}}
    before = snapshot(tmp_path)
    with pytest.raises(StoreError, match=r"irl1's default rho.*--redo 'irl1'"):
        run(sweep("sparse", algorithm=irl1))
    assert snapshot(tmp_path) == before
    assert_kept(old, run(sweep("sparse", algorithm=irl1), redo="irl1"), ["basis_pursuit", "omp"])
    assert verify(sample=None)


def test_lucky_ties_are_found_even_if_nothing_is_added(unpack, run, verify):
    old = unpack("ties")
    assert "recovered 1 then, 0 now" in verify(sample=None).changed_results[0]
    assert "may judge otherwise; use --all" in str(verify(sample=4))
    with pytest.raises(StoreError, match="only a sole minimiser"):
        run(sweep("ties", algorithm="basis_pursuit"))
    new = run(sweep("ties", algorithm="basis_pursuit"), redo="basis_pursuit")
    lost = old.recovered[0] - new.recovered[0]
    assert lost.sum() > 0
    assert (new.tied[0].values[lost != 0] == 1).all()


def test_a_users_function_goes_on_if_its_results_stand(unpack, run, verify):
    old = unpack("ties")
    assert_kept(old, run(sweep("ties", seeds=31, algorithm="own.py:greedy")), ["own.py:greedy"])
    with pytest.raises(StoreError, match=r"solves 1 then, nan now.*--redo 'own.py:twice'"):
        run(sweep("ties", algorithm="own.py:twice"))
    assert "its own eta and solves" in str(verify(files=OWN))
