"""Complex numbers in files, and `solve` with blocks and several right-hand sides."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
from numpy.testing import assert_allclose, assert_array_equal
from support import cli, small

from wl1lab import SweepError
from wl1lab.pipeline.user.datafiles import read_array

RNG = np.random.default_rng(0)
A = RNG.standard_normal((10, 32)).view(complex)
X = np.zeros((16, 2), complex)
X[4:6] = [[1 + 2j, -1], [3j, 0.5 - 1j]]


@pytest.mark.parametrize(
    "text",
    [
        "1+2i,3-1i\n0.5,-2.5e-1i\n",
        " (1.0e+00+2.0e+00j)  (3.0e+00+-1.0e+00j)\n (5.0e-01+0.0e+00j)  (-0.0-0.25j)",
        "   1.0000 + 2.0000i   3.0000 - 1.0000i\n   0.5000 + 0.0000i   0.0000 - 0.2500i",
        "1.0 + 2.0im\t3.0 - 1.0im\n0.5 + 0.0im\t0.0 - 0.25im",
        "1+2i;3-i\n0,5;-0,25i\n",
        '"","V1","V2"\n"1",1+2i,3-1i\n"2",0.5+0i,0-0.25i',
        ",0,1\n0,(1+2j),(3-1j)\n1,(0.5+0j),-0.25j\n",
        "(1,2) (3,-1)\n(0.5,0) (0,-0.25)",
        "# Created by Octave\n# name: A\n# type: complex matrix\n (1,2) (3,-1)\n (0.5,0) (0,-0.25)",
    ],
)
def test_a_complex_table_as_programs_write_it(here, text):
    (here / "A.txt").write_text(text)
    assert_array_equal(read_array("A.txt", "matrix"), [[1 + 2j, 3 - 1j], [0.5, -0.25j]])


def test_a_torn_number_is_not_guessed(here):
    (here / "y.txt").write_text("1+1i\n3 -4i\n")
    with pytest.raises(SweepError, match=r"line 2.*one number or two"):
        read_array("y.txt", "measurements")


@pytest.fixture
def files(here):
    y = A @ X[:, 0]
    np.save("A.npy", A)
    np.savetxt("y.txt", y)
    np.savetxt("parts.csv", np.c_[y.real, y.imag], delimiter=",")
    np.savetxt("labels.txt", np.arange(16) // 2 * 10, "%d")
    np.savetxt("weights.txt", [1, np.inf, 0, 1, 1, 1, 1, 1])
    scipy.io.savemat("both.mat", {"A": A, "y": A @ X})
    scipy.io.mmwrite("A.mtx", A)
    pd.DataFrame(A @ X).to_csv("Y.csv")


@pytest.mark.parametrize(
    ("arguments", "columns"),
    [
        ("A.npy y.txt", 1),
        ("A.mtx y.txt --blocks 2 --algorithm irl1", 1),
        ("both.mat both.mat --blocks labels.txt --weights weights.txt", 2),
        ("A.npy Y.csv --penalty 1e-5", 2),
    ],
)
def test_solve_recovers_and_saves_complex_signals(files, arguments, columns):
    result = cli("solve", *arguments.split(), "--out", "x.csv")
    assert result.exit_code == 0, result.output
    assert "status: optimal" in result.stdout
    assert_allclose(np.loadtxt("x.csv", complex, delimiter=",", ndmin=2), X[:, :columns], atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("parts.csv", "parts of one complex vector"),
        ("y.txt --algorithm sbl", "sbl does not support complex data"),
        ("y.txt --bounds 0 inf", "bounds"),
        ("y.txt --blocks 3", "must divide the 16 columns"),
        ("y.txt --blocks weights.txt", "a whole number for each of 16"),
        ("y.txt --weights y.txt", "must be real"),
    ],
)
def test_solve_names_what_it_cannot_do(files, arguments, words):
    result = cli("solve", "A.npy", *arguments.split())
    assert (result.exit_code, words in result.stderr) == (2, True), result.stderr


def test_complex_rows_make_a_complex_sweep_that_verifies(files, run, verify):
    data = run(small(3, n=16, k=2, m=9, matrix="A.npy", signals=X.T))
    assert data.complex.all()
    assert data.recovered.all()
    np.save("X.npy", X.T)
    assert (found := verify(files=["A.npy", "X.npy"]))
    assert not found.unchecked
