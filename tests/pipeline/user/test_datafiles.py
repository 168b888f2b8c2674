import gzip
import io
import pickle
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from support import cli, small

from wl1lab import SweepError
from wl1lab.pipeline.user.datafiles import read_array
from wl1lab.pipeline.user.delimited import parse_table

TABLE = np.array([[1.5, -2, 0.25], [3, 4.125, -1e-3], [0, 7, 8.5]])
CLEAN = "1.5,-2,0.25\n3,4.125,-1e-3\n0,7,8.5\n"
A = np.random.default_rng(0).standard_normal((8, 12)).round(6)
Y = 2 * A[:, 3] - A[:, 9]


SPARSE = scipy.sparse.csc_array(A * (A > 0))
LEVELS = pd.MultiIndex.from_tuples([(0, 0), (0, 2), (1, 0)])


def labelled(header, labels, mark=","):
    rows = zip(labels, CLEAN.replace(",", mark).splitlines(), strict=True)
    return header + "".join(f"\n{label}{mark}{row}" for label, row in rows)


def saved(table, **options):
    np.savetxt(text := io.StringIO(), table, **options)
    return text.getvalue()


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
        *(
            write(pd.DataFrame(TABLE, index, columns))
            for index in ([0, 2, 3], [2, 0, 1], [0.5, 0.1, 0.2], list("pqr"))
            for columns in (None, list("abc"))
            for write in (pd.DataFrame.to_csv, pd.DataFrame.to_string)
            if write is pd.DataFrame.to_csv or index[0] != 0.5
        ),
        pd.DataFrame(TABLE, LEVELS, list("abc")).to_csv(),
        pd.DataFrame(TABLE, LEVELS).rename_axis(["run", "sensor"]).to_csv(),
        pd.DataFrame(TABLE, [4, 1, 7]).reset_index().to_csv(),
        pd.DataFrame(TABLE, pd.date_range("2024-01-01", periods=3, name="day")).to_csv(),
        # R: write.csv, write.csv2, and write.table with its options.
        labelled('"","V1","V2","V3"', ['"1"', '"2"', '"3"']),
        labelled('"";"V1";"V2";"V3"', ['"1"', '"2"', '"3"'], ";").replace(".", ","),
        labelled('"V1" "V2" "V3"', ['"1"', '"2"', '"3"'], " "),
        labelled('"a" "b" "c"', ['"9"', '"2"', '"4"'], " "),
        labelled('"a"\t"b"\t"c"', ['"p 1"', '"q, 2"', '"r"'], "\t"),
        labelled("V1 V2 V3", "123", " "),
        labelled("", ['"1"', '"2"', '"3"'], " "),
        labelled("Three sensors", "pqr"),
        "Title\n" + pd.DataFrame(TABLE).to_csv(index=False),
        "My matrix\n" + CLEAN.replace(",", " "),
        saved(TABLE, header="a b c", footer="end"),
        saved(TABLE, fmt="%16.7e", delimiter="\t").replace("\n", "\t\n"),  # save -ascii -tabs
        saved(TABLE, fmt="%24.16E").replace("E", "D"),
        "# Created by Octave 9.2.0\n# name: A\n# type: matrix\n# rows: 3\n# columns: 3\n"
        + saved(TABLE),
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
        '"x"\n"1" 1.5\n"2" -2\n"3" 0.25',
        '"";"x"\n"1";1,5\n"2";-2\n"3";0,25',
        "Volts, at rest\n1,5\n-2,0\n0,25",
        pd.Series(TABLE[0]).to_csv(),
        pd.Series(TABLE[0], [7, 2, 3]).to_csv(),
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
        *(
            (f"{first}\n{CLEAN}", "line 1")
            for first in (
                *("1.5,,", ",,2", "1.5x,2x,3x", "1.5D+00,2D+00,1D+00", "1.5 2 3", "3,3", "x,y,3"),
                *("NA,NA,NA", "?,?,?", "****,****,****", "####,2,3", "TRUE,FALSE,TRUE", "$1,$2,$3"),
            )
        ),
        (labelled(",a,b,c\no,,,", "pqr"), "line 2"),
        (labelled("a b c\no 1.5", "pqr", " "), "line 2"),
        ("a,b,c\n0,1,2\n.5,.25,.75", "line 2: its numbers may be a header"),
        ("a,b,c\n,1.5,2\n,3,4", "line 2: a value is missing"),
        ("a,b,c\n1.5,2,\n3,4,", "line 2: a value is missing"),
        (CLEAN.replace("4.125", "nan"), "line 2: 'nan' is no number"),
        (labelled("sensor,a,b,c", "527"), "line 2: the rows may begin with labels"),
        (pd.DataFrame(TABLE).to_csv(header=False), "line 1: the rows may begin with labels"),
        (pd.DataFrame(TABLE, LEVELS).to_csv(header=False), "line 1: the rows may begin"),
        (pd.DataFrame(np.eye(5, dtype=int), [0, 2, 3, 6, 8]).to_csv(header=False), "labels"),
        (pd.DataFrame(TABLE, columns=[3, 5, 7]).to_csv(index=False), "line 1: .* may be a header"),
        (pd.DataFrame(TABLE, columns=[3, 5, 7]).to_csv(), "line 1"),
        ("# Created by Octave\n# name: A\n# type: sparse matrix\n1 1 5\n2 2 1", "sparse.*save -v7"),
        ("# Created by Octave\n" + "# name: A\n# type: matrix\n 1 2\n" * 2, "save -v7"),
        ("%%MatrixMarket matrix array real general\n2 1\n2\n1,5", "line 4: '1,5'"),
        ("%%MatrixMarket matrix coordinate integer general\n2 2 1\n1 1 1.5", "line 3"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 1.5", "Truncated"),
        ("\0".join(CLEAN), "not UTF-8"),
        ("\n", "empty"),
        ("hello", "no table"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, words):
    with pytest.raises(SweepError, match=words):
        read(tmp_path, text)


@pytest.mark.parametrize("text", ["0,5\n2,7\n3,1", "Sensor 1,5\nSensor 2,7", "4 .5\n0 .25\n1 .5"])
def test_a_vectors_labels_do_not_become_its_values(tmp_path, text):
    with pytest.raises(SweepError, match=r"line 1: .*label"):
        read(tmp_path, text, "measurements")


@pytest.mark.parametrize(
    "table",
    [
        np.c_[np.eye(6), A[:6]],
        np.c_[np.ones(8), A],
        np.sign(A),
        A > 0,
        np.arange(1, 10).reshape(3, 3),
        [[255, 3, 9, 200], [7, 0, 40, 1], [90, 8, 3, 3], [4, 4, 0, 17], [31, 2, 250, 6]],
        [[1, 0, 0.5], [0, 1, 0.5]],
    ],
)
def test_whole_numbers_that_are_data_stay(tmp_path, table):
    assert_array_equal(read(tmp_path, saved(table, fmt="%.17g", delimiter=",")), table)


@st.composite
def frames(draw):
    shape = draw(st.tuples(st.integers(2, 6), st.integers(2, 6)))
    table = draw(arrays(float, shape, elements=st.floats(allow_nan=False)))
    labels = st.integers(0, 99) | st.sampled_from(["p", "row 2", "a,b", 'the "one"'])
    index = draw(st.lists(labels, min_size=len(table), max_size=len(table), unique=True))
    return pd.DataFrame(table, index, draw(st.sampled_from([None, list("abcdef")[: shape[1]]])))


@settings(max_examples=200)
@given(
    frames(),
    st.sampled_from([",.", ";.", ";,", "\t.", "\t,"]),
    st.sampled_from(["", "Run 3 of May\n\n", "# 1, 2\n"]),
)
def test_a_frame_comes_back_to_the_last_bit(frame, marks, title):
    text = title + frame.to_csv(sep=marks[0], decimal=marks[1])
    assert_array_equal(parse_table(text, vector=False), frame.to_numpy())


@given(frames(), st.sampled_from(["", "x", "1.5x", "NA", "#REF!", "1..2"]), st.data())
def test_a_spoilt_value_is_refused_wherever_it_is(frame, spoilt, data):
    row, column = (data.draw(st.integers(0, size - 1)) for size in frame.shape)
    cells = frame.astype(object)
    cells.iloc[row, column] = spoilt
    with pytest.raises(ValueError, match=r"line \d"):
        parse_table(cells.to_csv(), vector=False)


def save_7_3(path, variables):
    """As MATLAB lays out its HDF5 files."""

    def put(group, name, value):
        if isinstance(value, dict):
            item, kind = group.create_group(name), "struct"
            for field in value:
                put(item, field, value[field])
        elif scipy.sparse.issparse(value):
            item, kind = group.create_group(name), "double"
            item.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
            item["jc"] = value.indptr.astype("u8")
            if value.nnz:
                item["data"], item["ir"] = value.data, value.indices.astype("u8")
        else:
            value = np.array(value, ndmin=2)
            kind, stored = {
                "f": ("double", lambda: value),
                "b": ("logical", lambda: value.astype("u1")),
                "U": ("char", lambda: value.view("u4").astype("u2")),
                "c": ("double", lambda: value.view([("real", "f8"), ("imag", "f8")])),
            }[value.dtype.kind]
            item = group.create_dataset(name, data=stored().T)
        item.attrs["MATLAB_class"] = np.bytes_(kind)

    with h5py.File(path, "w", userblock_size=512) as file:
        for name in variables:
            put(file, name, variables[name])
    with Path(path).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


@pytest.mark.parametrize("save", [scipy.io.savemat, save_7_3])
def test_matlabs_variables_and_structs(here, save):
    fields = {"A": SPARSE, "b": Y, "name": "12", "aux": {"mask": A > 0, "Z": 0 * SPARSE}}
    fields["aux"]["Z"].eliminate_zeros()
    save("p.mat", {"problem": fields, "full": A, "z": A * 1j})
    assert_array_equal(read_array("p.mat", "matrix"), SPARSE.toarray())
    assert_array_equal(read_array("p.mat", "measurements"), [Y])
    for member, value in {"full": A, "problem.aux.mask": A > 0, "problem.aux.Z": 0 * A}.items():
        assert_array_equal(read_array(f"p.mat:{member}", "matrix"), value)
    assert_array_equal(read_array("p.mat:z", "matrix"), A * 1j)
    with pytest.raises(ValueError, match="complex"):
        read_array("p.mat:z", "weights")
    for member in ("problem", "problem.name"):
        with pytest.raises(SweepError, match=r"holds .*problem\.A"):
            read_array(f"p.mat:{member}", "matrix")


def test_matlabs_own_hdf5_file_reads_as_its_older_one():
    folder = Path(scipy.io.matlab.__file__).parent / "tests/data"
    expected = scipy.io.loadmat(folder / "testdouble_7.4_GLNX86.mat")["testdouble"]
    assert_array_equal(read_array(str(folder / "testhdf5_7.4_GLNX86.mat"), "matrix"), expected)


def write_market(name, matrix):
    scipy.io.mmwrite(text := io.BytesIO(), matrix)
    Path(name).write_bytes((gzip.compress if name.endswith(".gz") else bytes)(text.getvalue()))


SPARSE_WRITERS = {
    "A.mtx": write_market,
    "A.mtx.gz": write_market,
    "A.txt": write_market,
    "A.npz": scipy.sparse.save_npz,
    "coo.npz": lambda name, matrix: scipy.sparse.save_npz(name, matrix.tocoo()),
    "A.mat": lambda name, matrix: scipy.io.savemat(name, {"p": {"A": matrix}}),
    "new.mat": lambda name, matrix: save_7_3(name, {"p": {"A": matrix}}),
}


@pytest.mark.parametrize("name", SPARSE_WRITERS)
def test_a_sparse_matrix_is_read_unless_it_is_too_large(here, name):
    for matrix in (SPARSE, (SPARSE.T @ SPARSE).tocsc()):  # Matrix Market stores half of the second.
        SPARSE_WRITERS[name](name, matrix)
        assert_array_equal(read_array(name, "matrix"), matrix.toarray())
    SPARSE_WRITERS[name](name, scipy.sparse.eye_array(10**6, 10**5, format="csc"))
    with pytest.raises(SweepError, match=r"100,000,000,000 entries in .* exceed the limit"):
        read_array(name, "matrix")


def test_a_sparse_index_out_of_range_is_refused(here):
    np.savez("A.npz", format="csr", shape=[1, 2], data=[1.0], indices=[10**8], indptr=[0, 1])
    with pytest.raises(SweepError, match="indices"):
        read_array("A.npz", "matrix")


def test_a_sweep_runs_and_verifies_from_such_files(here, run):
    write_market("A.mtx.gz", A)
    save_7_3("x.mat", {"set": {"first": A[::-1], "second": A}})
    problem = {"n": 12, "k": 1, "m": 8}
    assert run(small(5, matrix="A.mtx.gz", signals="x.mat:set.second", **problem)).recovered.all()
    result = cli("verify", "store.zarr", "--file", "x.mat", "--file", "A.mtx.gz")
    assert (result.exit_code, "not checked" in result.output) == (0, False), result.output
    assert "not checked" in cli("verify", "store.zarr").output


def test_a_row_with_one_decimal_comma(tmp_path):
    assert_array_equal(read(tmp_path, "0,25 0 3", "weights"), [[0.25, 0, 3]])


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
    np.save("turned.npy", A.T)
    np.savetxt("y.txt", Y[None])
    np.savez("both.npz", A=A, y=Y)
    scipy.io.savemat("both.mat", {"M": scipy.sparse.csc_array(A), "b": Y})
    save_7_3("new.mat", {"problem": {"A": A, "y": Y}})
    write_market("A.mtx", A)
    write_market("y.mtx", Y[:, None])
    pd.Series(Y).to_csv("headed.txt", index=False)
    return here


@pytest.mark.parametrize(
    "arguments",
    [
        "A.npy y.txt",
        "both.npz both.npz",
        "both.mat:M both.mat",
        "new.mat:problem.A new.mat",
        "A.mtx y.mtx",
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
        ("A.npy headed.txt", "9 values, not 8; if its first line"),
        ("A.npy turned.npy", "A has 8 rows"),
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
