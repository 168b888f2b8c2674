"""Complex signals, blocks, several vectors, and the matrices that need not be formed."""

import tracemalloc

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from support import assert_same_results, small

import wl1lab
from wl1lab import SweepError, run_trial, solvers
from wl1lab.pipeline.problems import instances
from wl1lab.pipeline.problems.instances import generator
from wl1lab.pipeline.store.differences import Rerun
from wl1lab.pipeline.trials.results import Results

FAST = ["dct", "fourier", "hadamard", "expander"]


def drawn(seed=0, **problem):
    sweep = small(1, **{"n": 64, "k": 8, "m": 32} | problem)
    kind, cell = sweep.definition.problem, sweep.cells[0]
    return kind.draw(generator(kind.stream_key(cell), seed), cell, sweep.definition.inputs)


@pytest.mark.parametrize(
    ("matrix", "whole"),
    [
        ("dct", 8 * scipy.fft.dct(np.eye(64), axis=0, norm="ortho")),
        ("fourier", scipy.linalg.dft(64)),
        ("hadamard", scipy.linalg.hadamard(64)),
    ],
)
def test_the_rows_are_distinct_rows_of_the_transform(matrix, whole):
    overlaps = drawn(matrix=matrix).A @ whole.conj().T / 64
    assert_allclose(overlaps, np.eye(64)[rows := np.abs(overlaps).argmax(1)], atol=1e-12)
    assert len(set(rows)) == 32


def test_an_expander_has_its_degree_in_each_column_and_uses_all_rows_alike():
    A = drawn(matrix="expander", degree=3, n=6000, m=5).A
    assert set((A != 0).sum(0)) == {3}
    assert_allclose(A[A != 0], np.sqrt(5 / 3))
    patterns = np.unique(A != 0, axis=1, return_counts=True)[1]
    assert len(patterns) == 10
    assert np.abs(patterns - 600).max() < 4 * np.sqrt(540)


@pytest.mark.parametrize("matrix", FAST)
@pytest.mark.parametrize(
    "keys",
    [
        {"scaling": "unit_columns", "n": 32, "m": 20},
        {"basis": "db2", "scaling": "sqrt_m", "complex": True},
        {"basis": "dct", "shape": [8, 8], "vectors": 2, "same_matrix": True, "snr_db": 10},
    ],
)
def test_a_transform_is_the_formed_matrix_and_makes_the_same_instance(matrix, keys, monkeypatch):
    formed = drawn(matrix=matrix, **keys)
    monkeypatch.setattr(instances, "LARGE", 1)
    monkeypatch.setattr(instances, "LARGE_PLAIN", 1)
    fast, (m, n) = drawn(matrix=matrix, **keys), formed.A.shape
    assert fast.fingerprint() == formed.fingerprint()
    assert_allclose(fast.y, formed.y, atol=1e-12)
    assert_allclose(fast.operator @ np.eye(n), formed.A, atol=1e-12)
    assert_allclose(fast.operator.H @ np.eye(m), formed.A.conj().T, atol=1e-12)
    assert_allclose(fast.products.norms, np.linalg.norm(formed.A, axis=0), atol=1e-7)


@pytest.mark.parametrize(
    ("keys", "fingerprint"),
    [
        ({"scaling": "unit_columns"}, 651286690),
        ({"basis": "haar", "m": 64}, 801612217),
        ({"basis": "dct", "shape": [8, 8], "scaling": "sqrt_m"}, 579936877),
        ({"basis": "db8", "n": 4096, "m": 1024}, 426864311),
    ],
)
def test_a_dct_instance_keeps_its_released_fingerprint(keys, fingerprint):
    assert drawn(matrix="dct", **keys).fingerprint() == fingerprint


@pytest.mark.parametrize("matrix", ["dct", "fourier"])
def test_the_verdicts_do_not_depend_on_forming_the_matrix(matrix, monkeypatch):
    def verdicts(least):
        monkeypatch.setattr(instances, "LARGE", least)
        monkeypatch.setattr(instances, "LARGE_PLAIN", least)
        sweep = small(1, n=512, m=160, k=[30, 50, 62, 80], matrix=matrix)
        return [sweep.trial("basis_pursuit", cell, 0).recovered for cell in range(4)]

    assert verdicts(1) == (formed := verdicts(2**40))
    assert set(formed) == {True, False}


def test_a_failure_stored_from_the_formed_matrix_agrees_with_its_early_proof(monkeypatch):
    def results(least):
        monkeypatch.setattr(instances, "LARGE_PLAIN", least)
        found = Results.blank(np.zeros((1, 3), np.int32))
        found.put(0, run_trial("basis_pursuit", 2048, 200, 520, seed=0, matrix="dct").record)
        return found

    stored, fresh = results(2**40).columns, results(1)
    rerun = Rerun(stored, fresh, ())
    assert (rerun.rough[0], rerun.changed[0], rerun.redrawn[0]) == (True, False, False)
    assert Rerun(stored | {"recovered": np.ones(1)}, fresh, ()).changed[0]


@pytest.mark.parametrize("name", ["irl1", "cbir", "omp"])
def test_a_large_binary_problem_is_formed_for_those_that_need_it(name, monkeypatch):
    problem = {"kind": "spectrum", "matrix": "hadamard", "seed": 0}
    formed = run_trial(name, 64, None, 48, **problem)
    monkeypatch.setattr(instances, "LARGE_PLAIN", 1)
    assert_allclose(run_trial(name, 64, None, 48, **problem).estimate, formed.estimate, atol=1e-7)
    if name != "omp":
        with pytest.raises(SweepError, match=f"{name}.* needs the formed matrix"):
            run_trial(name, 2**20, None, 2**18, **problem)


def test_a_trial_past_the_limit_of_a_matrix_needs_little_memory():
    problem = {"matrix": "hadamard", "seed": 0, "known_fraction": 0.5}
    run_trial("basis_pursuit", 2**12, 16, 2**10, **problem)
    tracemalloc.start()
    trial = run_trial("basis_pursuit", 2**16, 2**10, 2**14, **problem)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert trial.recovered
    assert peak < 2**16 * 900  # which at n = 2^20 is under 1 GB
    assert_allclose(trial.instance.A @ trial.instance.x, trial.instance.y)


@pytest.mark.parametrize("matrix", ["gaussian", "rademacher", "sparse", "correlated"])
def test_a_complex_problem_is_circular_with_the_stated_variances(matrix):
    keys = {"n": 300, "k": 299, "m": 600, "amplitudes": "gaussian", "noise_std": 3}
    one = drawn(complex=True, matrix=matrix, vectors=10, **keys)
    for values in one.A, one.x[one.support], (one.y - one.A @ one.x) / 3:
        assert np.mean(np.abs(values) ** 2) == pytest.approx(1, abs=0.07)
        assert abs(np.mean(values**2)) < 0.07


def test_the_snr_and_the_radius_are_over_all_vectors():
    method = {"name": "basis_pursuit", "radius": "noise"}
    trial = run_trial(method, 64, 8, 48, seed=0, complex=True, vectors=3, snr_db=20)
    A, y, x = trial.instance.A, trial.instance.y, trial.instance.x
    assert trial.instance.noise_std == pytest.approx(np.linalg.norm(A @ x) / 12 / 10)
    assert np.linalg.norm(y - A @ trial.estimate) == pytest.approx(np.linalg.norm(y - A @ x))


def test_the_support_and_the_known_set_are_whole_blocks():
    keys = {"block": 4, "vectors": 2, "known_fraction": 0.5, "wrong": 8, "known_weight": 0.25}
    trial = run_trial("basis_pursuit", 64, 12, 40, seed=1, **keys)
    nonzeros = (trial.instance.x.reshape(16, 8) != 0).sum(1)
    assert sorted(nonzeros) == [0] * 13 + [8] * 3
    known = trial.recovery.iterations[0].weights == 0.25
    assert (known[nonzeros > 0].sum(), known[nonzeros == 0].sum()) == (2, 2)
    assert trial.record["eta"] == pytest.approx((2 * 0.25**2 + 1) / 3 / 0.25**2)
    assert (trial.recovered, trial.record["support_size"]) == (True, 12)


def test_a_tail_and_given_signals_keep_their_largest_blocks():
    signals = np.random.default_rng(0).standard_normal((3, 128)).view(complex)
    for keys in {"amplitudes": "power_law"}, {"signals": signals}:
        one = drawn(block=2, vectors=3, tail=True, **keys)
        norms = np.linalg.norm(one.x.reshape(32, -1), axis=1)
        assert_array_equal(one.support[::2], norms >= np.sort(norms)[-4])
    assert sorted(map(tuple, one.x.T.real)) == sorted(map(tuple, signals.real))


def test_a_rule_gives_whole_blocks():
    def sizes(**keys):
        problem = {"n": 120, "m": 50, "block": [1, 4], **keys}
        return [
            cell["k"] for cell in wl1lab.Sweep(seeds=1, problem=problem, algorithm="vamp").cells
        ]

    assert sizes(rho=0.1) == [5, 8]
    assert sizes(k={"rule": "ratio", "values": 0.1, "of": "m"}) == [5, 4]


@pytest.mark.parametrize(
    ("change", "verdicts", "counts"),
    [
        (lambda x: x * np.exp(1.5j), [1, 1, 1], (0, 0)),
        (lambda x: x * np.exp(1.6j), [0, 1, 0], (0, 0)),
        (lambda x: x * [1, 0], [1, 1, 0], (0, 0)),
        (
            lambda x: x + 0.1 * (np.arange(64) == np.argmin(abs(x))).reshape(32, 2),
            [0, 0, 1],
            (0, 2),
        ),
        (lambda x: 0 * x, [0, 0, 0], (8, 0)),
    ],
)
def test_criteria_judge_a_block_as_a_whole(change, verdicts, counts):
    problem = {"n": 64, "k": 8, "m": 32, "block": 2, "complex": True}
    estimate = change(drawn(**problem).x.reshape(32, 2)).ravel()
    extra = ["support", {"name": "thresholded", "threshold": 1.2}]
    top = {"criterion": "signs", "extra_criteria": extra}
    sweep = small(1, lambda A, y: estimate, top, **problem)
    record = sweep.trial(sweep.labels[0], 0, 0).record
    assert [record[f"recovered{end}"] for end in ("", "_support", "_thresholded")] == verdicts
    assert (record["misses"], record["false_positives"]) == counts


@pytest.mark.parametrize("keys", [{"complex": True}, {"block": 8}, {"vectors": 20}])
def test_the_theory_penalty_keeps_the_noise_out_and_the_signal_in(keys):
    trial = run_trial("lasso", 256, 8, 200, seed=0, noise_std=0.5, **keys)
    A, y, x = trial.instance.A, trial.instance.y, trial.instance.x
    pull = (A.conj().T @ (y - A @ x)).reshape(256 // keys.get("block", 1), -1)
    assert 1.5 < trial.record["penalty"] / np.linalg.norm(pull, axis=1).max() < 5
    assert trial.recovered


def test_a_function_gets_the_blocks_their_weights_and_an_operator_if_it_asks():
    def mine(A: LinearOperator, y, weights, blocks):
        assert isinstance(A, LinearOperator)
        return solvers.basis_pursuit(A, y, weights, blocks=blocks)

    def plain(A, y, weights):
        assert (type(A), A.dtype, len(weights)) == (np.ndarray, complex, 64)
        return solvers.basis_pursuit(A, y, weights[::4], blocks=4).x

    problem = {"seed": 0, "matrix": "hadamard", "complex": True, "block": 4, "known": 4}
    usual = run_trial("basis_pursuit", 64, 16, 40, **problem)
    for function in mine, plain:
        trial = run_trial(function, 64, 16, 40, **problem)
        assert_allclose(trial.estimate, usual.estimate, atol=1e-7)
        assert trial.recovered


def chirps(rng, n, k, m, block=2, lazy=True, declare=False):
    A = np.exp(1j * np.outer(rng.uniform(0, 6, m), np.arange(n) ** 2))
    x = np.zeros(n)
    x[:k] = rng.standard_normal(k)
    made = {"A": aslinearoperator(A) if lazy else A, "y": A @ x, "x": x}
    return made | ({"blocks": block} if declare else {})


def test_a_generator_may_return_complex_data_an_operator_and_blocks():
    for lazy, declare in (True, False), (False, True):
        trial = run_trial("basis_pursuit", 40, 6, 24, 0, kind=chirps, lazy=lazy, declare=declare)
        assert trial.recovered
        assert len(trial.recovery.iterations[0].weights) == (20 if declare else 40)
    with pytest.raises(SweepError, match="sbl does not support complex"):
        run_trial("sbl", 40, 6, 24, 0, kind=chirps)
    with pytest.raises(SweepError, match="return a LinearOperator"):
        run_trial("basis_pursuit", 2**20, 6, 2**12, 0, kind=chirps, lazy=False)


def misfit(estimate, A: LinearOperator, y):
    return np.linalg.norm(A @ estimate - y) < 1e-6


def test_an_old_store_gains_the_keys_and_they_depend_on_no_batching(run, verify):
    top, sizes = {"measures": [misfit]}, {"n": 32, "k": 4, "m": [12, 20]}
    before = run(small(3, top=top, matrix="hadamard", **sizes))
    assert not {"complex", "block", "vectors", "degree"} & {*before.coords}
    keys = {"complex": [False, True], "block": [1, 2], "vectors": [1, 2]}
    sweep = small(3, top=top, matrix=["hadamard", "expander"], **sizes, **keys)
    data = run(sweep)
    assert (data.misfit == 1).all()
    assert_array_equal(data.fingerprint[:, :2], before.fingerprint)
    run(small(3, top=top, matrix="hadamard", **sizes), "single.zarr")
    assert_same_results(data, run(sweep, "single.zarr", trials_per_task=17))
    assert verify(files=sweep)


HUGE = {"n": 2**20, "m": 2**18, "matrix": "dct"}
CV = {"name": "lasso", "penalty": "cv"}


@pytest.mark.parametrize(
    ("algorithm", "keys", "words"),
    [
        ("sbl", {"complex": True}, "sbl does not support complex data"),
        ("irls", {"block": 2}, "irls does not support blocks.*ignore_blocks"),
        ("irls", {"vectors": 2}, "irls does not support several vectors"),
        ({"name": "bpdn", "nonnegative": True}, {"complex": True}, "nonnegative.*complex"),
        ({"name": "lasso", "penalty": "tuned"}, {"block": 2, "noise_std": 1}, "tuned|block"),
        ({"name": "bpdn", "ignore_blocks": True}, {}, "no effect"),
        ("bpdn", {"block": 3}, "n must be a multiple of block=3"),
        ("bpdn", {"block": 4, "known": 2}, "known must be a multiple of block=4"),
        ({"name": "basis_pursuit", "wrong": 3}, {"block": 4}, "multiples of block=4"),
        ("bpdn", {"matrix": "hadamard", "n": 48}, "power of two"),
        ("bpdn", {"matrix": "expander", "m": 5}, "at least 8, the degree"),
        ("bpdn", {"degree": 3}, "no effect without"),
        ("bpdn", {"matrix": ["gaussian", "fourier"]}, "set complex = true"),
        ("bpdn", {"signals": np.ones((2, 64)), "vectors": 3}, "as many signals"),
        ("sbl", HUGE, "sbl needs the formed matrix"),
        (CV, HUGE, "penalty rule cv needs the formed matrix"),
        (lambda A, y: y, HUGE, "annotates A as a LinearOperator"),
        ("bpdn", HUGE | {"basis": "haar", "scaling": "unit_columns"}, "unit_columns with a basis"),
        ("bpdn", HUGE | {"vectors": 32}, "limit of 16,777,216"),
        ("bpdn", HUGE | {"matrix": "gaussian"}, "limit of 500,000,000"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(algorithm, keys, words):
    with pytest.raises(SweepError, match=words):
        small(1, algorithm, **{"n": 64, "k": 8, "m": 32} | keys).refuse_oversize()


@pytest.mark.parametrize("scaling", ["sqrt_m", "unit_columns"])
@pytest.mark.parametrize("basis", ["dct", "db2"])
@pytest.mark.parametrize("matrix", ["fourier", "hadamard"])
def test_a_basis_vector_that_no_row_sees_has_a_zero_column(matrix, basis, scaling):
    keys = {"matrix": matrix, "basis": basis, "seed": 0}
    plain, scaled = (
        wl1lab.run_trial("oracle", 256, 4, 16, scaling=name, **keys).instance
        for name in ("unit_variance", scaling)
    )
    unseen = np.linalg.norm(plain.A, axis=0) < 1e-9
    assert unseen.any() or basis != "dct"
    for A in scaled.A, scaled.operator @ np.eye(256), (scaled.operator.H @ np.eye(16)).conj().T:
        assert np.array_equal(~A.any(0), unseen)


def test_a_generators_blocks_must_be_the_problems():
    def paired(rng, n, m):
        return {"A": np.eye(m, n), "y": np.ones(m), "x": np.arange(n) < m, "blocks": 2}

    assert run_trial("basis_pursuit", 8, 4, 4, seed=0, kind=paired, block=2).recovered
    with pytest.raises(solvers.InputError, match="blocks of 2, but the problem has block=4"):
        run_trial("basis_pursuit", 8, 4, 4, seed=0, kind=paired, block=4)
