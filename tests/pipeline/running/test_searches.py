"""Adaptive sweeps along k, rho and delta."""

import numpy as np
import pytest
from support import assert_same_results, cli, rows

import wl1lab
from wl1lab import Sweep, SweepError, analysis
from wl1lab.pipeline.sweeps.prediction import representative_cells

ROUGH = {"rule": "adaptive", "precision": 0.08}


def plane(algorithm="basis_pursuit", **problem):
    return Sweep(problem={"n": 60} | problem, algorithm=algorithm)


def test_a_search_in_rho_finds_the_predicted_curve_and_resumes_extends_and_verifies(run, tmp_path):
    run(plane(delta=[0.4], rho=ROUGH | {"high": 0.9}), "grown.zarr")
    sweep = plane(["basis_pursuit", "omp"], delta=[0.4, 0.7], rho=ROUGH)
    data = run(sweep)
    found = analysis.transitions(data)
    assert found.delta.values.tolist() == [0.4, 0.7]
    assert ((found.high - found.low) / 2 <= 0.08 * found.rho50).all()
    for m, low, high in zip(found.m.values, found.low[0], found.high[0], strict=True):
        ks = int(low * m), int(high * m) + 1
        sparse, dense = (analysis.basis_pursuit_probability(np.ones(60), range(k), m) for k in ks)
        assert sparse.probability > 0.5 > dense.probability
    table = rows(cli("summary", tmp_path / "store.zarr", "--transitions", "--csv").stdout)
    assert [float(row["rho50"]) for row in table] == found.rho50.values.ravel().tolist()

    with wl1lab.pipeline.store.writer.writing(tmp_path / "store.zarr") as store:
        store.reset(np.random.default_rng(0).random(store.status.shape) < 0.3)
    assert_same_results(data, run(sweep))
    assert cli("verify", tmp_path / "store.zarr").exit_code == 0
    grown = analysis.transitions(run(sweep, "grown.zarr"))
    np.testing.assert_allclose(grown.rho50, found.rho50, rtol=0.1)


def test_a_search_in_k_extends_with_other_ends_and_rows(run):
    run(plane("omp", m=20, k=ROUGH | {"low": 2, "high": 12}))
    run(plane("omp", m=20, k=ROUGH | {"low": 3, "high": 11}))
    found = analysis.transitions(run(plane("omp", m=30, k=ROUGH | {"low": 2})))
    assert found.m.values.tolist() == [20, 30]
    assert 2 < found.k50[0, 0] < found.k50[0, 1] < 15


@pytest.mark.parametrize(
    "known_set",
    [{"known_fraction": 0.25, "hidden": True}, {"known": 4, "wrong": 20}, {"known": 0}, {}],
)
@pytest.mark.parametrize(("key", "held"), [("rho", "delta"), ("k", "m"), ("delta", "k")])
def test_the_cells_of_a_search_are_those_that_a_grid_would_have(known_set, key, held):
    problem = {held: {"delta": 0.83, "m": 49, "k": 12}[held]} | known_set
    cells = representative_cells(plane(**problem, **{key: ROUGH}))
    listed = problem | {"n": 60, key: [cell[key] for cell in cells]}
    assert Sweep(seeds=1, problem=listed, algorithm="basis_pursuit").cells == cells
    assert len(cells) == 20


def own_rho(rng, n, m, k, rho=0.5):
    raise NotImplementedError


@pytest.mark.parametrize(
    ("problem", "words"),
    [
        ({"m": ROUGH, "rho": 0.3}, "list delta or m, and set rho"),
        ({"delta": ROUGH, "rho": ROUGH}, "each depend on the other"),
        ({"m": {"rule": "theta", "values": 1}, "k": ROUGH}, "each depend on the other"),
        ({"m": 20, "rho": ROUGH | {"low": 0.5, "high": 0.4}}, "low=0.5 below high=0.4"),
        ({"m": 20, "k": ROUGH | {"high": 0.4}}, "problem.k.high"),
        ({"m": 20, "k": ROUGH, "groups": [{"size": 60, "chance": 0.1}]}, "remove k"),
        ({"m": 20, "k": 3, "rho": ROUGH, "kind": own_rho}, "own key; search k or m"),
        ({"m": 20, "k": ROUGH, "algorithm": {"name": "basis_pursuit", "known": 3}}, "fit k=1"),
    ],
)
def test_a_search_that_makes_no_sense_is_refused(problem, words):
    with pytest.raises(SweepError, match=words):
        plane(**problem)


def test_a_search_says_in_its_own_units_where_it_found_nothing(run):
    sweep = plane("oracle", delta=[0.01, 0.5], rho=ROUGH)
    assert sweep.left_out == 1
    with pytest.warns(UserWarning, match=r"m=30: it does not cross 50% between rho=0.03+ and 1"):
        run(sweep)
