import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_array_equal
from support import cli

from wl1lab import SweepError
from wl1lab.pipeline.datafiles import read_array

TABLE = np.array([[1.5, -2, 0.25], [3, 4.125, -1e-3], [0, 7, 8.5]])
CLEAN = "1.5,-2,0.25\n3,4.125,-1e-3\n0,7,8.5\n"
A = np.random.default_rng(0).standard_normal((8, 12)).round(6)
Y = 2 * A[:, 3] - A[:, 9]


def read(folder, text, role="matrix"):
    (folder / "data.csv").write_bytes(text.encode())
    return read_array(str(folder / "data.csv"), role)


@pytest.mark.parametrize(
    "text",
    [
        *(
            CLEAN.replace(",", separator)
            for separator in (",", ", ", ";", "; ", "\t", " ", "   ", "|")
        ),
        *(CLEAN.replace(",", separator).replace(".", ",") for separator in (";", "\t", " ")),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "a,b,c\n" + CLEAN,
        "Run 3, May 2024\n\nleft,middle,right\n" + CLEAN + "\n,,\n",
        "# made by hand\n" + CLEAN.replace("\n", ",\n\n"),
        '"1,5","-2","0,25"\n"3","4,125","-1e-3"\n"0","7","8,5"\n',
        CLEAN.replace("-2", "\N{MINUS SIGN}2"),
        "".join(f",{line}\n" for line in CLEAN.splitlines()),
        pd.DataFrame(TABLE).to_csv(),
        pd.DataFrame(TABLE).to_csv(index=False),
        pd.DataFrame(TABLE, list("pqr"), list("abc")).to_csv(),
        '"","V1","V2","V3"\n'
        + "".join(f'"{i}",{line}\n' for i, line in enumerate(CLEAN.splitlines(), 1)),
    ],
)
def test_a_matrix_as_people_save_it(tmp_path, text):
    assert_array_equal(read(tmp_path, text), TABLE)


@pytest.mark.parametrize(
    "text",
    [
        "1.5\n-2\n0.25",
        "1.5,-2,0.25",
        "y\n1.5\n-2\n0.25",
        "1,5\n-2\n0,25",
        "1,5;-2;0,25",
        "Sensor 1\n1.5 -2 0.25",
        pd.Series(TABLE[0]).to_csv(),
        pd.Series(TABLE[0], name="y").to_csv(),
    ],
)
def test_a_vector_as_people_save_it(tmp_path, text):
    assert_array_equal(read(tmp_path, text, "measurements").ravel(), TABLE[0])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.replace("4.125", "n/a"), "line 2"),
        (CLEAN.replace("4.125", ""), "line 2"),
        (CLEAN.replace("-2", "x"), "line 1"),
        (CLEAN.replace("3,4", "#DIV/0!,4"), "line 2"),
        ("y\nn/a\n1.5\n2.5", "line 2"),
        (CLEAN.replace(",8.5", ""), "line 3: it has 2 values"),
        (CLEAN + "total,1,2\n", "line 4"),
        ("1,234;5\n6;7,890", "decimals or thousands"),
        ("0,1,2\n1,1,0\n0,1,1", "may be a header"),
        ("\n", "empty"),
        ("hello", "no table"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, words):
    with pytest.raises(SweepError, match=words):
        read(tmp_path, text)


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


def test_nothing_is_unpickled(here):
    np.save("a.npy", np.array([Trap()]))
    np.savez("a.npz", A=np.array([Trap()]))
    (here / "b.npy").write_bytes(pickle.dumps(Trap()))
    for name in ("a.npy", "a.npz", "b.npy"):
        result = cli("solve", name, name)
        assert (result.exit_code, "pickled" in result.stderr) == (2, True)
    assert not (here / "sprung").exists()


@pytest.fixture
def files(here):
    np.save("A.npy", A)
    np.savetxt("y.txt", Y[None])
    np.savez("both.npz", A=A, y=Y)
    scipy.io.savemat("both.mat", {"M": scipy.sparse.csc_array(A), "b": Y})
    return here


@pytest.mark.parametrize(
    "arguments",
    [
        "A.npy y.txt",
        "both.npz both.npz",
        "both.mat:M both.mat",
        "A.npy y.txt --penalty 1e-6 --backend cvxpy",
        "A.npy y.txt --algorithm OMP --k 2",
        "A.npy y.txt --algorithm irl1 --option rho=0.1",
    ],
)
def test_solve_prints_the_support_and_saves_the_estimate(files, arguments):
    result = cli("solve", *arguments.split(), "--out", "x.csv")
    assert result.exit_code == 0
    assert "support, counting from 0 (2 of 12): 3 9\n" in result.stdout
    assert ("optimal yes, unique yes" in result.stdout) == ("OMP" not in arguments)
    assert np.loadtxt("x.csv")[[3, 9]] == pytest.approx([2, -1], abs=1e-5)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("both.mat y.txt", "holds M, b; name the matrix"),
        ("A.npy A.npy", "A has 8 rows"),
        ("A.npy y.txt --weights y.txt", "A has 12 columns"),
        ("A.npy y.txt --algorithm omp", "omp needs k"),
        ("A.npy y.txt --k 2", "takes no k"),
        ("A.npy y.txt --penalty nan", "penalty=nan"),
        ("A.npy y.txt --out y.txt", "not be an input"),
        ("A.npy absent.csv", "No such file"),
    ],
)
def test_solve_names_bad_input(files, arguments, words):
    result = cli("solve", *arguments.split())
    assert result.exit_code == 2
    assert words in result.stderr


def test_solve_fails_on_an_infeasible_problem(files):
    result = cli("solve", "A.npy", "y.txt", "--bounds", 0, 0.01)
    assert (result.exit_code, "status: infeasible" in result.stdout) == (1, True)
