import pickle

import numpy as np
import pytest
import scipy.fft
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import SFC64, Generator
from numpy.testing import assert_allclose, assert_array_equal
from support import SWEEP, cli, small

import wl1lab
from wl1lab import Sweep, run_trial
from wl1lab.analysis import weak_threshold
from wl1lab.pipeline.problems.streams import standard_normal

LASSO = SWEEP.replace("basis_pursuit", "lasso").replace("k = 6", "k = 6\nnoise_std = 0.5")


def values(sweep, key):
    return [cell[key] for cell in sweep.cells]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + LASSO,
        LASSO.replace("\n", "\r\n"),
        LASSO.replace("12", "12.0").replace("40", "4e1"),
        LASSO.replace("lasso", "LASSO"),
        LASSO.replace("lasso", " Lasso ")
        .replace("seeds", "Seeds")
        .replace("noise_std", "Noise-Std"),
        LASSO.replace("[[algorithm]]", "[algorithm]") + 'penalty = { rule = "Theory", phi = 9.0 }',
        LASSO.replace("[12, 20, 28]", "{ start = 12, stop = 30, step = 8 }"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    (tmp_path / "clean.toml").write_text(LASSO)
    (tmp_path / "other.toml").write_bytes(text.encode())
    clean, other = (Sweep.from_file(tmp_path / name) for name in ("clean.toml", "other.toml"))
    assert (other.cells, other.definition, other.seeds) == (clean.cells, clean.definition, 12)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("seeds", "seed", "did you mean 'seeds'"),
        ("seeds = 12", "", "seeds is missing"),
        ("seeds = 12", "seeds = 1.5", "sweep.seeds = 1.5"),
        ("seeds = 12", "seeds = true", "not true or false"),
        ("seeds = 12", "seeds = 1000000000", "exceed the limit"),
        ("k = 6", "k = 6\nnoise = 1", "problem: unknown key 'noise'; did you mean 'noise_std'"),
        ("k = 6", "k = 40", "k=40 must be at least 1 and below n=40"),
        ("k = 6", "k = 6\nnoise_std = nan", "problem.noise_std = nan"),
        ("k = 6", "k = 6\nknown_weight = nan", "problem.known_weight = nan"),
        ("k = 6", "k = 6\nknown_weight = -1", "known_weight = -1: it should be greater"),
        ("k = 6", "k = 6\nknown = 7", "does not fit k=6"),
        ("k = 6", "k = 6\nknown = 1\nknown_fraction = 0.5", "not both"),
        ("k = 6", "k = 30\nhidden = true", "does not fit"),
        ("k = 6", "k = 6\ncorrelation = 0.3", 'without matrix = "correlated"'),
        ("k = 6", "k = []", "empty list"),
        ("k = 6", 'k = { rule = "eval" }', "unknown rule 'eval'"),
        ("k = 6", 'k = { rule = "power", scale = 1 }', "exponent is missing"),
        ("[12, 20, 28]", "{ start = 1, stop = 1e12 }", "exceed the limit"),
        ("[12, 20, 28]", '50\nmatrix = "dct"', "at most the 40 rows"),
        ("[12, 20, 28]", "[12, 20", "not valid TOML"),
        ("basis_pursuit", "basis_persuit", "did you mean 'basis_pursuit'"),
        ("basis_pursuit", "lasso", "no penalty without noise"),
        ("basis_pursuit", "cbir", 'use kind = "spectrum"'),
        ("basis_pursuit", "absent.py:recover", "No such file"),
        ('pursuit"', 'pursuit"\nrho = 1', "algorithm[1]: unknown key 'rho'"),
        ('pursuit"', 'pursuit"\ngroup_weights = [1, 2, 3]', "3 values for 2 groups"),
        ('pursuit"', 'pursuit"\nlabel = "a\\u001b[2Jb"', "not allowed"),
        (
            'pursuit"',
            'pursuit"\n[[algorithm]]\nname = "basis_pursuit"',
            "two algorithms are labelled",
        ),
    ],
)
def test_bad_input_is_refused_before_anything_starts(here, old, new, words):
    (here / "bad.toml").write_text(SWEEP.replace(old, new))
    result = cli("run", "bad.toml", "--store", "out.zarr")
    assert result.exit_code == 2
    assert "bad.toml" in result.stderr
    assert words in result.stderr
    assert not (here / "out.zarr").exists()


ANYTHING = st.recursive(
    st.one_of(
        st.integers(-2, 50),
        st.floats(),
        st.booleans(),
        st.sampled_from(["band", "theta", "ratio", "x"]),
    ),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["rule", "values", "start", "stop", "k"]), inner, max_size=3
        )
    ),
    max_leaves=4,
)
KEYS = [
    "n",
    "k",
    "m",
    "kind",
    "known",
    "hidden",
    "wrong",
    "groups",
    "matrix",
    "signals",
    "cells",
    "noise_std",
]


@given(st.dictionaries(st.sampled_from(KEYS), ANYTHING, min_size=1, max_size=2))
def test_any_table_gives_sound_cells_or_a_sweep_error(problem):
    try:
        cells = small(**problem).cells
    except wl1lab.SweepError:
        cells = []
    assert all(0 <= c["known"] <= c["k"] < c["n"] and c["m"] >= 1 for c in cells)


def test_rules_round_as_the_decimals_were_meant():
    assert values(small(n=100, m=50, k={"rule": "ratio", "values": [0.07, 0.145]}), "k") == [7, 15]
    assert values(small(n=100, m=50, k={"rule": "power", "scale": 0.07, "exponent": 1}), "k") == [7]
    paper = small(
        n=[512, 2048],
        k={"rule": "power", "scale": 0.4, "exponent": 0.5},
        m={"rule": "theta", "values": [1]},
    )
    assert (values(paper, "k"), values(paper, "m")) == ([10, 19], [124, 289])
    assert values(small(m=9, k=5, known_fraction=0.5, hidden=True), "wrong") == [2]


@given(st.integers(10, 198), st.sampled_from([0, 0.5, 0.75]), st.booleans())
def test_a_band_has_its_count_and_straddles_the_threshold(m, fraction, hidden):
    ks = values(small(n=200, m=m, k={"rule": "band"}, known_fraction=fraction, hidden=hidden), "k")
    low, high = weak_threshold(
        np.array([ks[0], ks[-1] - 1]) / 200, known_fraction=fraction, hidden=hidden
    )
    assert len(ks) == 11
    assert low < m / 200 < high


def test_labels_name_the_options_that_are_not_defaults():
    algorithms = [
        {"name": "irl1", "p": [0, 0.5]},
        {"name": "lasso", "penalty": 2.0},
        {"name": "isd", "max_solves": [2, 3], "label": "I"},
    ]
    assert small(algorithm=algorithms).labels == [
        "irl1",
        "irl1(p=0.5)",
        "lasso(penalty=2)",
        "I(max_solves=2)",
        "I(max_solves=3)",
    ]


@given(st.integers(0, 2**32), st.integers(1, 400))
def test_the_fast_normals_are_numpys_own(seed, rows):
    ours, theirs = Generator(SFC64(seed)), Generator(SFC64(seed))
    assert_array_equal(standard_normal(ours, rows, 500), theirs.standard_normal((rows, 500)))
    assert ours.random() == theirs.random()


def test_weights_and_algorithms_meet_the_same_instance_and_nothing_else_does():
    def fingerprint(algorithm="omp", m=20, seed=3, **problem):
        return run_trial(algorithm, 40, 6, m, seed, **problem).instance.fingerprint()

    same = [
        fingerprint(),
        fingerprint("basis_pursuit", known=3, wrong=2),
        fingerprint(noise_std=0, amplitude=1),
    ]
    assert len(set(same)) == 1
    assert len({same[0], fingerprint(m=21), fingerprint(seed=4), fingerprint(noise_std=0.1)}) == 4


def test_a_known_set_has_its_true_and_false_indices():
    trial = run_trial(
        {"name": "basis_pursuit", "known_fraction": 0.75, "hidden": True}, 40, 8, 20, 0, known=1
    )
    zero, support = trial.recovery.iterations[0].weights == 0, trial.instance.x != 0
    assert (np.sum(zero & support), np.sum(zero & ~support)) == (6, 2)


def test_groups_get_their_share_of_the_support_and_their_weights():
    groups = [{"size": 10, "chance": 0.8}, {"size": 30, "chance": 0.1}]
    trial = run_trial(
        {"name": "basis_pursuit", "group_weights": "optimal"}, 40, None, 20, 0, groups=groups
    )
    weights, best = (
        trial.recovery.iterations[0].weights,
        wl1lab.analysis.optimal_weights([10, 30], [0.8, 0.1]).weights,
    )
    assert [
        (np.sum(weights == w), np.count_nonzero(trial.instance.x[weights == w])) for w in best
    ] == [(10, 8), (30, 3)]


def drawn(**problem):
    return run_trial("omp", 400, 30, 200, 0, **problem).instance


@pytest.mark.parametrize("matrix", ["gaussian", "rademacher", "sparse", "dct", "correlated"])
def test_every_ensemble_has_unit_variance(matrix):
    instance = drawn(matrix=matrix)
    assert (instance.A**2).mean() == pytest.approx(1, abs=0.04)
    assert_allclose(instance.y, instance.A @ instance.x, atol=1e-12)


def test_each_ensemble_has_its_structure():
    assert set(drawn(matrix="rademacher").A.ravel()) == {-1, 1}
    assert (drawn(matrix="sparse", matrix_density=0.3).A != 0).mean() == pytest.approx(
        0.3, abs=0.01
    )
    A = drawn(matrix="correlated", correlation=0.7).A
    assert (A[:, 2:] * A[:, :-2]).mean() == pytest.approx(0.49, abs=0.03)
    overlaps = drawn(matrix="dct").A @ scipy.fft.dct(np.eye(400), norm="ortho", axis=0).T / 20
    assert_allclose(overlaps.max(axis=1), 1)
    assert len(set(overlaps.argmax(axis=1))) == 200


def test_each_signal_has_its_amplitudes():
    assert set(drawn(amplitudes="binary").x) == {0, 1}
    assert drawn(amplitudes="nonnegative").x.min() == 0
    assert_allclose(
        np.sort(np.abs(drawn(amplitudes="power_law", decay=2).x))[:-31:-1], np.arange(1.0, 31) ** -2
    )


def test_own_rows_and_signals_are_drawn_from(tmp_path):
    rows, signals = (
        np.arange(50.0)[:, None] + np.eye(50, 8),
        np.array([[0, 5, -7, 1, 0, 0, 0, 0.0]]),
    )
    np.savetxt(tmp_path / "rows.csv", rows, delimiter=";")
    instance = run_trial("omp", 8, 2, 20, 0, matrix=tmp_path / "rows.csv", signals=signals).instance
    assert len({tuple(row) for row in instance.A} & {tuple(row) for row in rows}) == 20
    assert instance.x.tolist() == [0, 5, -7, 0, 0, 0, 0, 0]


def test_a_trial_from_dask_is_the_one_in_the_store(run, client):
    data = run(small())
    trial = client.submit(run_trial, "basis_pursuit", 40, 6, 20, 7).result()
    stored = data.isel(algorithm=0, cell=1, seed=7)
    assert trial.instance.fingerprint() == stored.fingerprint
    assert (trial.recovered, np.count_nonzero(trial.estimate)) == (
        stored.recovered,
        stored.support_size,
    )
    assert pickle.loads(pickle.dumps(trial)).recovery.iterations[0].solution.certificate.optimal


def test_a_matrix_past_the_limit_can_be_predicted_but_not_run(here):
    (here / "s.toml").write_text(SWEEP.replace("40", "100000000").replace("28", "280"))
    result = cli("run", "s.toml", "--store", "out.zarr")
    assert (result.exit_code, "280 x 100000000 matrix" in result.stderr) == (2, True)
    assert not (here / "out.zarr").exists()
    assert wl1lab.predict("s.toml").probability.values.round(1).tolist() == [[0, 0, 1]]
