"""Each key that a sweep gives takes effect, or is refused by name."""

from functools import partial

import numpy as np
import pytest
from scipy.fft import dctn
from support import SWEEP, cli, small

import wl1lab
from wl1lab import SweepError, run_trial


def weighted(rng, n, k, m, known_weight=0.1, known=4):
    A, x, weights = rng.standard_normal((m, n)), np.zeros(n), np.ones(n)
    x[:k], weights[:known] = rng.standard_normal(k), known_weight
    return {"A": A, "y": A @ x, "x": x, "weights": weights}


def own_weights(rng, n, k, m):
    return weighted(rng, n, k, m)


def weights_of(algorithm="basis_pursuit", **problem):
    return np.sort(run_trial(algorithm, 40, 6, 20, 0, **problem).recovery.iterations[0].weights)


@pytest.mark.parametrize("size", [1, 100])
def test_each_cell_of_a_generator_gets_its_own_arguments(run, size):
    data = run(
        small(4, kind=weighted, m=20, known_weight=[1, 0.5], known=[3, 6]), trials_per_task=size
    )
    assert (
        data.eta.max("seed").values.tolist()
        == data.eta.min("seed").values.tolist()
        == [[1, 1, 0.625, 0.25]]
    )


def test_a_generators_default_known_set_is_kept():
    assert weights_of(kind=weighted)[:5].tolist() == [0.1] * 4 + [1]
    assert weights_of(kind=weighted, known_fraction=0.5)[:4].tolist() == [0.1] * 3 + [1]


def test_weights_that_the_sweep_names_replace_a_generators():
    assert (weights_of({"name": "basis_pursuit", "known_weight": 1}, kind=weighted) == 1).all()
    assert weights_of({"name": "basis_pursuit", "known": 2}, kind=own_weights)[:3].tolist() == [
        0,
        0,
        1,
    ]
    assert weights_of(kind=own_weights, known=1, known_weight=0.5)[:2].tolist() == [0.5, 1]


def test_a_known_set_is_true_to_a_signal_with_fewer_nonzeros():
    signals = np.r_[np.ones(3), np.zeros(37)][None]
    trial = run_trial("basis_pursuit", 40, 6, 20, 0, signals=signals, known=2, wrong=4)
    free = trial.recovery.iterations[0].weights == 0
    assert (free[:3].sum(), free[3:].sum()) == (2, 4)


def echo(A, y, amplitude=7.0, decay=0.9, m=-1):
    return {"x": y @ A, "got": [amplitude, decay, m]}


@pytest.mark.parametrize(
    ("options", "problem", "got"),
    [
        ({}, {}, [7, 0.9, 20]),
        ({}, {"amplitude": 1}, [1, 0.9, 20]),
        ({"amplitude": 7}, {"amplitude": 2}, [7, 0.9, 20]),
        ({}, {"amplitudes": "power_law", "decay": 2}, [7, 2, 20]),
    ],
)
def test_a_parameter_takes_its_option_then_the_problems_value_then_its_default(
    options, problem, got
):
    assert (
        run_trial({"name": echo, **options}, 40, 6, 20, 0, **problem).record["got"].tolist() == got
    )


def with_vectors(A, y, prior=None, steps=(1, 2), gain=1.0):
    return {"x": y @ A, "got": np.r_[np.ravel(prior if prior is not None else []), steps, gain]}


@pytest.mark.parametrize(
    ("options", "got"),
    [
        ({"prior": np.arange(3)}, [[0, 1, 2, 1, 2, 1]]),
        ({"prior": np.eye(2)}, [[1, 0, 0, 1, 1, 2, 1]]),
        ({"prior": [[5, 6]]}, [[5, 6, 1, 2, 1]]),
        ({"prior": [np.ones(1), np.zeros(1)]}, [[1, 1, 2, 1], [0, 1, 2, 1]]),
        ({"prior": {"file": "prior.csv"}}, [[0.5, 0.25, 1, 2, 1]]),
        ({"prior": [3, 4]}, [[3, 1, 2, 1], [4, 1, 2, 1]]),
        ({"steps": [7, 8, 9]}, [[7, 8, 9, 1]]),
        ({"gain": np.array([2.0, 3.0])}, [[1, 2, 2], [1, 2, 3]]),
    ],
)
def test_a_vector_is_one_value_and_a_list_of_values_is_swept(here, options, got):
    (here / "prior.csv").write_text("0.5\n0.25\n")
    sweep = small(algorithm={"name": with_vectors, **options})
    assert [sweep.trial(label, 0, 0).record["got"].tolist() for label in sweep.labels] == got


def test_an_array_option_is_part_of_its_algorithm(run, verify, here):
    (here / "mine.py").write_text("def mine(A, y, prior): return prior * (y @ A)")
    np.save("prior.npy", np.ones(40))
    table = {"name": "mine.py:mine", "prior": {"file": "prior.npy"}}
    assert run(small(2, table)).algorithm.item() == "mine.py:mine(prior=prior.npy)"
    assert "the array prior.npy" in str(verify(files=["mine.py"]))
    assert verify(files=["mine.py", "prior.npy"]).compared == 6
    np.save("prior.npy", np.zeros(40))
    with pytest.raises(wl1lab.StoreError, match="other options"):
        run(small(3, table))


def believing(rng, n, k, m, noise_std=0.2):
    A, x = rng.standard_normal((m, n)), np.arange(n) < k
    return {"A": A, "y": A @ x, "x": x, "belief": 0.3 + 0.4 * x}


def test_a_generators_belief_needs_no_penalty():
    assert run_trial("irl1", 40, 6, 20, 0, kind=believing).recovered


@pytest.mark.parametrize(
    ("algorithm", "problem", "words"),
    [
        ("omp", {"kind": own_weights, "noise_std": 0.1}, "noise_std would add no noise"),
        ("omp", {"kind": partial(weighted), "known": np.arange(40) % 5}, "known has n entries"),
        ("basis_pursuit", {"known_weight": 0.5}, "known_weight has no effect"),
        ({"name": "basis_pursuit", "known_weight": 0.5}, {}, "known_weight has no effect"),
        (
            {"name": "basis_pursuit", "known_weight": 0, "group_weights": [1, 2]},
            {"known": 1},
            "not both",
        ),
        ({"name": "irl1", "penalty": {"phi": 4}}, {}, "no penalty without noise"),
        ({"name": "irl1", "penalty": 1}, {"kind": believing}, "remove penalty"),
        ({"name": with_vectors, "prior": list(range(40))}, {}, "prior has n entries"),
        ({"name": with_vectors, "gain": np.arange(40)}, {}, "gain has n entries"),
        ("gmp", {}, "unknown algorithm 'gmp'; choose"),
    ],
)
def test_what_would_be_dropped_or_misread_is_refused(algorithm, problem, words):
    with pytest.raises(SweepError, match=words):
        small(algorithm=algorithm, **problem)


def test_a_k_that_the_problem_does_not_have_is_refused():
    with pytest.raises(SweepError, match="implies 12"):
        run_trial("cbir", 60, 5, 30, 0, kind="spectrum")


def test_a_generators_misspelt_array_is_an_error():
    def misspelt(rng, n, k, m):
        return own_weights(rng, n, k, m) | {"weigths": np.ones(n)}

    with pytest.raises(ValueError, match="must return"):
        run_trial("omp", 40, 6, 20, 0, kind=misspelt)


@pytest.mark.parametrize("address", ["s3://bucket/s.zarr", "gs://b/s", "simplecache::s3://b/s"])
def test_an_address_never_becomes_a_folder(here, address):
    (here / "s.toml").write_text(SWEEP)
    for call in partial(wl1lab.run, "s.toml"), wl1lab.open_store, wl1lab.verify:
        with pytest.raises(SweepError, match="not a local path"):
            call(address)
    for command in ("run", "s.toml", "--store"), ("reproduce", "--out"), ("summary",):
        result = cli(*command, address)
        assert (result.exit_code, "not a local path" in result.stderr) == (2, True)
    assert [path.name for path in here.iterdir()] == ["s.toml"]


def sizes(A, y, k, rho):
    return {"x": np.zeros(A.shape[1]), "got": [k, rho]}


def test_what_a_partial_binds_is_displaced_only_by_an_option():
    def got(algorithm):
        return run_trial(algorithm, 40, None, 20, 0, rho=0.3).record["got"].tolist()

    assert got(sizes) == [6, 0.3]
    assert got(bound := partial(sizes, k=9, rho=2.0)) == [9, 2]
    assert got({"name": bound, "k": 11}) == [11, 2]


def test_a_ratio_that_the_sweep_does_not_use_is_no_value_for_a_parameter():
    with pytest.raises(SweepError, match="needs rho"):
        small(1, sizes)


def test_what_cannot_be_stored_is_refused_with_the_reason():
    def generate(rng, n, k, m, snr=None):
        return weighted(rng, n, k, m)

    with pytest.raises(SweepError, match="snr cannot be set, as its default"):
        small(kind=generate, snr=10)
    with pytest.raises(SweepError, match="rho = None: it should be a finite number"):
        small(1, {"name": sizes, "rho": None})


def test_one_signal_or_image_is_taken_whole_and_images_must_have_the_shape():
    def x(signals):
        keys = {"shape": [4, 8], "basis": "dct", "tail": True}
        return run_trial("omp", None, 3, 12, 0, signals=signals, **keys).instance.x

    image = np.random.default_rng(0).random((4, 8))
    for form in image, image[None], image.ravel(), image.reshape(-1, 1):
        assert x(form) == pytest.approx(dctn(image, norm="ortho").ravel())
    with pytest.raises(SweepError, match="images of 8x4, but shape is 4x8"):
        x(image.T[None])
