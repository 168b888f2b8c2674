"""The report's methods paragraph says what was run, and its figures show what matters."""

import pytest
from support import cli, small

from wl1lab import analysis
from wl1lab.analysis.reports import methods, problems
from wl1lab.pipeline.problems import amplitudes, ensembles, sensing
from wl1lab.pipeline.trials.methods import METHODS
from wl1lab.pipeline.trials.scores import criteria


def test_the_words_are_for_names_that_exist():
    assert methods.ALGORITHMS.keys() <= METHODS.keys()
    assert methods.CRITERIA.keys() <= criteria.CRITERIA.keys()
    assert problems.MATRICES.keys() <= ensembles.ENSEMBLES.keys()
    assert problems.AMPLITUDES.keys() <= amplitudes.AMPLITUDES.keys()
    assert problems.SCALINGS.keys() <= sensing.SCALINGS.keys()


def test_a_kind_and_an_ensemble_without_words_are_named():
    cell = {"kind": "burst", "n": 9, "k": 2, "m": 5, "noise_std": 0, "matrix": "student", "fade": 2}
    text = " ".join(problems.problem_sentences([cell]))
    for words in "the student ensemble", "of the kind burst", "fade = 2":
        assert words in text


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ([30, 10, 20, 10], "10, 20 or 30"),
        (range(10, 90, 10), "10 to 80 in steps of 10"),
        ([1, 2, 4, 8, 16, 32, 64], "1 to 64 (7 values)"),
        ([0, 1, 2, 3, 4, 5, float("inf")], "0 to ∞ (7 values)"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_values_are_listed_or_summed_up(values, text):
    assert problems.listed(values) == text


def spikes(rng, n, k, m, snr_db=3):
    A, x = rng.standard_normal((m, n)), rng.permutation(n) < k
    return A, A @ x, 1.0 * x


CASES = {
    "plain": (
        lambda: small(3, top={"first_seed": 7}),
        "n = 40; m = 12, 20 or 28; k = 6|standard Gaussian entries|was no noise|radius = 0|"
        "3 trials in each of 3 cells, with seeds counted from 7|≤ 0.0001 ‖x‖|Clopper|NumPy",
        "dB|known set|all algorithms|some cells",
    ),
    "noisy": (
        lambda: small(
            2,
            [{"name": "lasso", "penalty": [{"rule": "max", "share": [0.1, 0.2]}, "least_error"]}],
            matrix=["correlated", "dct"],
            scaling="sqrt_m",
            snr_db=[10, 20],
            amplitudes="power_law",
            decay=1.5,
            tail=True,
            known=4,
            wrong=1,
            known_weight=0.3,
            same_matrix=True,
            m=20,
        ),
        "c = 0.5; or random rows|divided by √m|One matrix served|n nonzeros|d = 1.5|10 or 20 dB|"
        "4 true indices and 1 false|weight was 0.3|0.1 or 0.2 times|reads the true x|signs of x",
        "no noise|new matrix|k nonzeros",
    ),
    "default penalty": (
        lambda: small(2, "lasso", noise_std=[0.1, 0.2]),
        "standard deviation 0.1 or 0.2|(19), with φ = 9",
        "SNR",
    ),
    "complex": (
        lambda: small(1, "oracle", m=20, matrix=["gaussian", "fourier"], complex=True, block=2),
        "discrete Fourier|(B + iC)/√2, for two real gaussian|uniform phase|count complex numbers|"
        "aligned blocks of 2|modulus of a complex entry or the 2-norm of a block",
        "±1|Further values|vectors",
    ),
    "vectors": (
        lambda: small(1, "oracle", m=20, matrix="expander", vectors=3),
        "8 equal positive entries|3 such vectors with one support|2-norm across the vectors",
        "complex|Further values|block",
    ),
    "generated": (
        lambda: small(2, "omp", kind=spikes),
        "spikes|snr_db = 3|≤ 0.0001 ‖x‖",
        "Gaussian|SNR|no noise",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_paragraph_says_what_was_run_and_nothing_else(run, case):
    sweep, said, unsaid = CASES[case]
    text = methods.methods(run(sweep()))
    assert [phrase for phrase in said.split("|") if phrase not in text] == []
    assert [phrase for phrase in unsaid.split("|") if phrase in text] == []


def test_a_noisy_report_shows_the_error_unasked(run, tmp_path):
    data = run(small(6, ["omp", "htp"], m=20, noise_std=[0, 0.1]))
    assert cli("report", tmp_path / "store.zarr", "--out", tmp_path / "r.html").exit_code == 0
    page = (tmp_path / "r.html").read_text()
    assert 'alt="Error and recovery curves 1"' in page
    assert "‖x‖ without noise, and with noise if x̂ had the signs" in page
    assert "In some cells, there was no noise" in page
    assert "some cells" not in methods.methods(analysis.select(data, noise_std=0))
