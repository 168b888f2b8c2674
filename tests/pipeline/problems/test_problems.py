"""Scalings, noise levels, tails, bases and shared draws, each against its definition."""

from itertools import product

import numpy as np
import pytest
import pywt
import scipy.fft
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_same_results, cli, small

from wl1lab import Basis, Sweep, SweepError, open_store, run_trial

ROWS = np.random.default_rng(0).standard_normal((50, 32))


def drawn(n=32, k=4, m=16, seed=0, **problem):
    return run_trial("omp", n, k, m, seed, **problem).instance


@pytest.mark.parametrize("matrix", ["gaussian", "sparse", "dct", ROWS])
def test_a_scaling_divides_the_same_matrix(matrix):
    plain, root, unit = (
        drawn(matrix=matrix, scaling=s) for s in ("unit_variance", "sqrt_m", "unit_columns")
    )
    assert_array_equal(root.A, plain.A / 4)
    assert_allclose(unit.A * np.linalg.norm(plain.A, axis=0), plain.A)
    assert_allclose(unit.y, unit.A @ plain.x, atol=1e-14)


@pytest.mark.parametrize("name", ["lasso", "sqrt_lasso", "irl1", "omp"])
def test_no_default_depends_on_the_scaling(name):
    plain, root = (
        run_trial(name, 100, 4, 64, 1, snr_db=30, scaling=s) for s in ("unit_variance", "sqrt_m")
    )
    assert_allclose(root.estimate, plain.estimate, atol=1e-9)
    assert 0 < plain.record["relative_error"] < 0.3


def test_the_snr_sets_each_trials_noise_and_the_criterion():
    told = []
    for seed in range(3):
        trial = run_trial(
            lambda A, y, noise_std: {"x": y @ A, "s": noise_std},
            5,
            2,
            20_000,
            seed,
            snr_db=13,
            amplitudes="gaussian",
        )
        clean = trial.instance.A @ trial.instance.x
        told.append(trial.record["s"])
        assert told[-1] == pytest.approx(np.linalg.norm(clean) / 20_000**0.5 * 10 ** (-13 / 20))
        assert np.std(trial.instance.y - clean) == pytest.approx(told[-1], rel=0.02)
    assert len(set(told)) == 3
    assert run_trial("omp", 40, 2, 30, 0, snr_db=30).recovered


def test_the_usual_plane_runs_without_its_corner(here):
    grid = "{ start = 0.05, stop = 1, step = 0.05 }"
    (here / "s.toml").write_text(
        f'seeds = 1\nalgorithm = "omp"\n[problem]\nn = 20\ndelta = {grid}\nrho = {grid}'
    )
    result = cli("run", "s.toml", "--store", "s.zarr", "--workers", 1)
    data = open_store("s.zarr")
    assert (result.exit_code, "1 impossible cell left out" in result.stdout) == (0, True)
    shares = [(d, r) for d, r in product(range(1, 21), repeat=2) if (d, r) != (20, 20)]
    assert list(zip(data.m.values, data.k.values, strict=True)) == [
        (d, -(-r * d // 20)) for d, r in shares
    ]
    assert_allclose(np.c_[data.delta, data.rho], np.array(shares) / 20)


def test_a_ratio_names_the_instance_of_its_sizes_and_a_plane_can_grow(run):
    assert (
        drawn(100, None, None, delta=0.3, rho=0.07).fingerprint() == drawn(100, 3, 30).fingerprint()
    )

    def plane(delta):
        return Sweep(
            seeds=2,
            problem={"n": 40, "delta": delta, "rho": [0.2, 0.9], "hidden": True},
            algorithm="omp",
        )

    assert (plane([0.5, 1]).left_out, len(plane([0.5, 1]).cells)) == (1, 3)
    run(plane(0.5))
    assert_same_results(run(plane(1)), run(plane([0.5, 1]), "fresh.zarr"))


def test_a_generators_own_rho_keeps_its_meaning():
    def mine(rng, n, k, m, rho=0.5):
        return np.full((m, n), rho), np.full(m, rho), np.eye(n)[0]

    assert drawn(m=None, kind=mine, rho=3, delta=0.25).A.tolist() == [[3] * 32] * 8


def test_a_tail_is_measured_but_is_no_part_of_the_support():
    problem = {"amplitudes": "power_law", "decay": 2, "tail": True, "known": 3, "wrong": 1}
    trial = run_trial("basis_pursuit", 32, 4, 16, 0, **problem)
    x, free = trial.instance.x, trial.recovery.iterations[0].weights == 0
    assert_allclose(np.sort(np.abs(x))[::-1], np.arange(1.0, 33) ** -2)
    assert_allclose(trial.instance.y, trial.instance.A @ x)
    head = np.abs(x) >= 4**-2
    assert ((free & head).sum(), (free & ~head).sum()) == (3, 1)
    assert trial.record["false_positives"] == np.count_nonzero(trial.estimate[~head])
    assert trial.record["relative_error"] == pytest.approx(
        np.linalg.norm(trial.estimate - x) / np.linalg.norm(x)
    )
    assert any((drawn(signals=ROWS, tail=True).x == row).all() for row in ROWS)


@given(
    st.sampled_from(["dct", "haar", "db2", "sym4", "coif1"]),
    st.sampled_from([(2,), (24,), (64,), (8, 12), (16, 16), (4, 2, 6)]),
)
def test_a_basis_is_orthonormal(name, shape):
    basis, n = Basis(name, shape), np.prod(shape)
    vectors = basis.synthesise(np.eye(n)).reshape(n, n)
    assert_allclose(vectors @ vectors.T, np.eye(n), atol=1e-9)
    assert_allclose(basis.analyse(vectors), np.eye(n), atol=1e-9)


def test_the_coefficients_are_those_of_the_libraries():
    image = np.random.default_rng(0).random((32, 32))
    assert_allclose(
        Basis("dct", (32, 32)).analyse(image), scipy.fft.dctn(image, norm="ortho").ravel()
    )
    levels = pywt.wavedec2(image, "db2", "periodization")
    assert_allclose(
        Basis("db2", (32, 32)).analyse(image), pywt.coeffs_to_array(levels)[0].ravel(), atol=1e-12
    )


@pytest.mark.parametrize("name", ["dct", "Haar"])
def test_the_matrix_measures_the_image_and_its_coefficients_are_recovered(name):
    basis = Basis(name, (4, 8))
    images = basis.synthesise(np.eye(32)[:2] + 2 * np.eye(32)[5])
    problem = {
        "signals": images,
        "matrix": ROWS,
        "same_matrix": True,
        "basis": name,
        "shape": [4, 8],
    }
    trial = run_trial("basis_pursuit", None, 2, 16, 0, **problem)
    image = basis.synthesise(trial.estimate)
    assert trial.recovered
    assert any(np.allclose(image, known) for known in images)
    assert_allclose(trial.instance.y, ROWS[:16] @ image.ravel())


@pytest.mark.parametrize("problem", [{"k": 4}, {"k": None, "kind": "spectrum"}])
def test_one_matrix_for_all_seeds_and_one_signal_for_all_cells(problem):
    first, second = (drawn(seed=seed, same_matrix=True, **problem) for seed in (0, 1))
    assert_array_equal(first.A, second.A)
    assert (first.x != second.x).any()
    cells = {"m": 16}, {"m": 20, "noise_std": 0.5, "matrix": "dct"}, {"m": 16, "seed": 1}
    first, second, other = (drawn(same_signal=True, **cell, **problem) for cell in cells)
    assert_array_equal(first.x, second.x)
    assert_array_equal(first.order, second.order)
    assert (first.x != other.x).any()
    assert (first.A != other.A).all()


def test_all_the_keys_together_depend_on_no_batching_and_verify(run, verify):
    problem = {
        **{"shape": [4, 8], "basis": ["dct", "haar"], "delta": [0.5, 0.75], "rho": 0.2},
        **{"scaling": ["sqrt_m", "unit_columns"], "snr_db": [20, np.inf], "known_fraction": 0.5},
        **{
            "amplitudes": "power_law",
            "tail": True,
            "same_matrix": [True, False],
            "same_signal": True,
        },
    }
    sweep = Sweep(
        seeds=2, problem=problem, algorithm=[{"name": "basis_pursuit", "radius": "noise"}, "omp"]
    )
    data = run(sweep)
    assert_same_results(data, run(sweep, "ones.zarr", trials_per_task=3))
    assert len(np.unique(data.relative_error)) == data.relative_error.size
    assert verify()


def test_a_store_has_only_the_rare_keys_that_it_uses_and_gains_them(run):
    assert not {"scaling", "snr_db", "delta", "basis"} & {*run(small(2)).coords}
    both = small(2, scaling=["unit_variance", "sqrt_m"])
    assert_same_results(run(both), run(both, "fresh.zarr"))


@pytest.mark.parametrize(
    ("problem", "words"),
    [
        ({"snr_db": 20, "noise_std": 0.1}, "noise_std or snr_db"),
        ({"delta": 0.5}, "delta sets m"),
        ({"rho": 0.5}, "rho sets k"),
        ({"k": None, "rho": 0.5, "m": {"rule": "adaptive"}}, "through rho"),
        ({"k": None, "rho": 2, "m": 30}, "no cell is possible"),
        ({"k": None, "rho": 0.5, "groups": [{"size": 40, "chance": 0.1}]}, "remove rho"),
        ({"tail": True}, "tail needs entries"),
        ({"shape": [5, 8]}, "without a basis"),
        ({"shape": [5, 8], "basis": "haar"}, "even sides"),
        ({"shape": [4, 8], "basis": "dct"}, "does not have n=40"),
        ({"basis": "bior2.2"}, "not orthogonal"),
        ({"basis": "dmey"}, "not orthogonal"),
        ({"basis": "har"}, "did you mean 'haar'"),
        ({"k": None, "kind": "spectrum", "snr_db": 10}, "unknown key 'snr_db'"),
        ({"kind": lambda rng, n, m: None, "scaling": "sqrt_m"}, "unknown key 'scaling'"),
    ],
)
def test_keys_that_contradict_each_other_are_refused_by_name(problem, words):
    given = {key: value for key, value in ({"n": 40, "k": 6, "m": 20} | problem).items() if value}
    with pytest.raises(SweepError, match=words):
        Sweep(seeds=1, problem=given, algorithm="omp")


@pytest.mark.parametrize(
    ("name", "shape"),
    [("haar", [48]), ("db4", [96]), ("coif5", [4, 12]), ("db2", [12, 16]), ("sym5", [2, 6, 24])],
)
@pytest.mark.parametrize("complex_", [False, True])
def test_a_matrix_in_a_wavelet_basis_is_what_pywavelets_makes_of_its_rows(name, shape, complex_):
    n, keys = int(np.prod(shape)), {"matrix": "rademacher", "complex": complex_}
    rows = run_trial("oracle", n, 2, 9, 0, **keys).instance.A
    A = run_trial("oracle", n, 2, 9, 0, basis=name, shape=shape, **keys).instance.A
    expected = Basis(name, shape).analyse(rows)
    assert_allclose(A, expected, atol=1e-13)
    assert_array_equal(A[:, -1], expected[:, -1])  # A fingerprint reads it.


@pytest.mark.parametrize("odd", [255, -128, 0.5, -0.0, 0.1, 1e60])
def test_your_rows_and_signals_keep_every_bit(odd):
    rows = np.random.default_rng(0).integers(1, 100, (4, 6)).astype(float)
    rows[-1, -2] = odd
    keys = {"matrix": rows, "same_matrix": True, "signals": rows[-2], "tail": True}
    instance = run_trial("oracle", 6, 1, 4, 0, **keys).instance
    assert (instance.A.tobytes(), instance.x.tobytes()) == (rows.tobytes(), rows[-2].tobytes())
