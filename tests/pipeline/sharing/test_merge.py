"""Merged stores against the store that one run would have made."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from support import ROOT, assert_same_results, cli, small, snapshot

import wl1lab
from wl1lab import StoreError, Sweep, SweepError, analysis
from wl1lab.pipeline.sharing import merging
from wl1lab.pipeline.store import chunks
from wl1lab.pipeline.store.writer import writing

FORMAT_1 = ROOT / "tests/format1"
OWN = """import numpy as np

SCALE = 1


def mine(A, y, m):
    if m == 20 and y[0] > 0:
        raise ValueError("a secret")
    x = SCALE * np.linalg.lstsq(A, y)[0]
    return {"x": x, "total": x.sum(), "history": np.arange(3 * m)}


def size(estimate):
    return np.abs(estimate).sum()


def peak(estimate):
    return estimate.max()
"""


@pytest.fixture
def merge(here):
    (here / "own.py").write_text(OWN)

    def merge(*names, out="store.zarr", **options):
        return wl1lab.open_store(wl1lab.merge(names, out, **options))

    return merge


def test_seeds_cells_and_algorithms_join_into_the_store_of_one_run(
    run, merge, verify, here, monkeypatch
):
    both = ["omp", "own.py:mine"]
    with pytest.warns(UserWarning, match="no verdict"):  # noqa: PT031
        run(small(7, both, m=[12, 20]), "a")
        run(small(7, both, {"first_seed": 5}, m=[20, 12]), "b")
        run(small(12, both[::-1], m=[28]), "c")
        whole = run(small(12, both), "whole")
    before = snapshot(here)
    monkeypatch.setattr(chunks, "CHUNK_TRIALS", 18)
    monkeypatch.setattr(chunks, "DEEPEST", 1)
    merged = merge("a", "b", "c")
    assert before.items() <= snapshot(here).items()
    assert_same_results(merged, whole)
    assert merged.run[0].values[:, [0, 6, 7]].tolist() == [[0, 0, 1], [0, 0, 1], [2, 2, 2]]
    assert verify(files=["own.py"], sample=None).compared == (whole.status == 1).sum()
    with pytest.warns(UserWarning, match="no verdict"):
        longer = run(small(14, both))
    assert longer.status.all()
    xr.testing.assert_equal(longer.seconds[..., :12], merged.seconds)
    alone = merge("a", out="public", drop="own.py:mine")
    assert "a secret" not in (here / "public/zarr.json").read_text()
    assert not {"total", "history"} & {*alone}


def test_measures_are_pooled_and_those_still_lacking_are_filled_in(run, merge, verify):
    run(small(4, "omp", {"measures": ["own.py:size"]}), "a")
    run(small(2, "omp", {"measures": ["own.py:peak"]}), "b")
    merged = merge("a", "b")
    assert merged["size"].notnull().all()
    assert merged.peak.count("cell").values.tolist() == [[3, 3, 0, 0]]
    assert verify(files=["own.py"], sample=None)
    assert run(small(4, "omp", {"measures": ["own.py:peak"]})).peak.notnull().all()


def test_the_seeds_in_a_gap_are_not_owed_and_a_redo_puts_back_those_beyond(run, merge):
    run(small(2, "omp", m=12), "a")
    run(small(2, ["omp", "htp"], {"first_seed": 50}, m=[12, 20]), "b")
    merge("b", "a", out="once")
    counts = analysis.recovery(merged := merge("once"))
    assert (counts.trials.values.tolist(), counts.not_run.sum()) == ([[4, 2], [2, 2]], 0)
    assert_same_results(run(small(2, "omp", m=12), redo="omp"), merged)
    with writing(Path("b")) as store:
        store.reset(np.broadcast_to([False, True], store.status.shape))
    assert not analysis.recovery(merge("a", "b", out="unfinished")).not_run.any()
    resumed = run(small(2, ["omp", "htp"], {"first_seed": 50}, m=[12, 20]), "unfinished")
    assert analysis.recovery(resumed).equals(counts)


def test_labels_are_dropped_and_renamed_on_the_command_line(run, merge):
    lasso = {"name": "lasso", "penalty": [0.1, 0.2, 0.3]}
    old = run(small(3, ["basis_pursuit", "omp", lasso]), "a")
    changes = "lasso(penalty=0.1)=light", "lasso=L", "basis_pursuit=BP"
    renames = [word for change in changes for word in ("--rename", change)]
    assert cli("merge", "a", "--out", "store.zarr", "--drop", "omp", *renames).exit_code == 0
    new = run(small(4, {"name": "basis_pursuit", "label": "BP"}))
    assert new.algorithm.values.tolist() == ["BP", "light", "L(penalty=0.2)", "L(penalty=0.3)"]
    np.testing.assert_array_equal(new.seconds[..., :3], old.seconds[[0, 2, 3, 4]])
    assert analysis.predicted(new, samples=50).probability.sel(algorithm="BP").notnull().all()
    for arguments, message in [
        (["--out", "a"], "a exists"),
        (["--out", "a/b"], "lies inside a"),
        (["--out", "b", "--drop", "opm"], "no store has the label 'opm'"),
        (["--out", "b", "--rename", "omp"], "OLD=NEW"),
        (["--out", "b", "--rename", "omp=basis_pursuit"], "two algorithms of a"),
    ]:
        result = cli("merge", "a", *arguments)
        assert (result.exit_code, message in result.output) == (2, True), result.output


def test_what_must_not_be_mixed_is_refused_by_name_and_leaves_nothing(run, merge, here):
    def altered(name, variable, value, algorithm="omp"):
        run(small(2, algorithm, m=12), name)
        with writing(here / name) as store:
            store.arrays.items[variable][0, 0, 1] = value

    run(small(2, ["omp", "own.py:mine"], m=12), "a")
    altered("results", "misses", 99)
    altered("instances", "fingerprint", 99, "htp")
    run(small(2, {"name": "htp", "label": "omp"}, m=12), "method")
    run(small(2, "omp", {"criterion": "support"}, m=12), "criterion")
    run(Sweep(seeds=1, problem={"kind": "spectrum", "n": 60, "m": 24}, algorithm="omp"), "kind")
    for name, old, new in (("code", "x.sum()", "x.max()"), ("values", "= 1", "= 2")):
        (here / "own.py").write_text(OWN.replace(old, new))
        run(small(1, "own.py:mine", {"first_seed": 2}, m=12), name)
    shutil.copytree("a", "damaged")
    (here / "damaged/misses/c/0/0/0").unlink()
    before = sorted(here.iterdir())
    for name, message in [
        ("results", r"a and results hold trials that conflict. omp at .* seed 1: misses is .* 99"),
        ("instances", "seed 1: each drew another instance"),
        ("method", "'omp' with different name"),
        ("criterion", r"define the criterion \(auto and support\)"),
        ("kind", "different kinds of problem, sparse and spectrum"),
        ("code", "'own.py:mine' with different code"),
        ("values", "'own.py:mine' with different values"),
        ("damaged", "damaged is damaged: chunk misses"),
    ]:
        with pytest.raises(SweepError, match=message):
            merge("a", name)
    assert sorted(here.iterdir()) == before
    merge("code", out="swept", rename={"own.py:mine": "own.py:mine(step=2)"})
    with pytest.raises(StoreError, match=r"'own.py:mine' with different code"):
        merge("a", "swept")
    merge("code", out="second", rename={"own.py:mine": "second"})
    assert merge("a", "second").status.sum("cell").values.tolist()[2] == [0, 0, 1]


def test_an_interrupted_merge_leaves_no_store_and_no_obstacle(run, merge, here, monkeypatch):
    old = run(small(2), "a")
    with monkeypatch.context() as patch:  # As after a kill, nothing is cleared away.
        patch.setattr(merging.Store, "commit", lambda store: 1 / 0)
        patch.setattr(merging.shutil, "rmtree", lambda *_, **__: None)
        with pytest.raises(ZeroDivisionError):
            merge("a")
    assert not (here / "store.zarr").exists()
    xr.testing.assert_equal(merge("a"), old)
    assert not list(here.glob(".*"))


def test_a_search_goes_on_in_the_merged_store(run, merge):
    def search(algorithm, **keys):
        rule = {"rule": "adaptive", "precision": 0.4}
        return Sweep(problem={"n": 40, "k": 6, "m": rule}, algorithm=algorithm, **keys)

    parts = run(search("omp"), "a"), run(search("basis_pursuit"), "b")
    merged = merge("a", "b")
    assert merged.status.sum() == sum(part.status.sum() for part in parts)
    assert run(search(["omp", "basis_pursuit"])).equals(merged)
    assert merge("store.zarr", out="c", drop="omp").sizes["cell"] == parts[1].sizes["cell"]
    run(later := search("omp", first_seed=500), "later")
    both = merge("a", "later", out="both")
    assert run(later, "both").equals(both)


def test_the_first_releases_stores_merge_unless_a_revision_lies_between(run, merge, verify, here):
    def later(name, **changes):
        run(Sweep.from_file(FORMAT_1 / f"{name}.toml", first_seed=2, seeds=1, **changes), name)
        return FORMAT_1 / f"{name}.zarr.zip", name

    merged = merge(*later("spectrum", algorithm="cbir"))
    assert merged.status.sum(["algorithm", "cell"]).values.tolist() == [8, 8, 2]
    assert "version" not in json.loads(merged.attrs["sweep"])["algorithms"]["cbir"]
    assert verify(sample=None).verdict == "same"
    assert run(Sweep.from_file(FORMAT_1 / "spectrum.toml", seeds=4)).status.all()
    with pytest.raises(StoreError, match=r"'basis_pursuit' from different versions.*ties"):
        merge(*later("ties", algorithm="basis_pursuit"), out="other")


def test_each_colleagues_sweep_extends_the_merged_store_by_its_own_seeds(run, merge, verify):
    def theirs(seeds, algorithm="omp"):
        return small(seeds, algorithm, {"first_seed": 10}, m=[12, 20])

    run(small(2, "omp", m=12), "a")
    run(theirs(2), "b")
    merge("a", "b", out="once")
    merged = merge("once")
    assert run(theirs(2)).equals(merged)
    longer, alone = run(theirs(4, ["omp", "htp"])), run(theirs(4, ["omp", "htp"]), "alone")
    for name in ("fingerprint", "relative_error"):
        xr.testing.assert_equal(longer[name].sel(seed=alone.seed), alone[name])
    counts = analysis.recovery(longer)
    assert (counts.trials.values.tolist(), counts.not_run.sum()) == ([[6, 4], [4, 4]], 0)
    assert verify(sample=None).verdict == "same"
    with pytest.raises(StoreError, match="first_seed is 0 or 10, not 5"):
        run(small(2, "omp", {"first_seed": 5}, m=12))
