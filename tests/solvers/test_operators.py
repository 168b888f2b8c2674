"""Every form of a matrix gives the same products, and a faulty operator is refused."""

import numpy as np
import pylops
import pytest
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from wl1lab.solvers import InputError
from wl1lab.solvers.internal import checked_matrix, checked_operator, is_plain

RNG = np.random.default_rng(0)
REAL = RNG.standard_normal((5, 9))
COMPLEX = REAL + 1j * RNG.standard_normal((5, 9))
FORMS = {
    "array": np.asarray,
    "list": np.ndarray.tolist,
    "sparse": sparse.coo_array,
    "scipy": aslinearoperator,
    "pylops": lambda A: pylops.MatrixMult(A, dtype=A.dtype),
}


def wrapped(A, **changes):
    parts = {"matvec": A.__matmul__, "rmatvec": A.conj().T.__matmul__, "dtype": A.dtype}
    return LinearOperator(A.shape, **parts | changes)


@pytest.mark.parametrize("A", [REAL, COMPLEX, COMPLEX.T], ids=["real", "complex", "tall"])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_acts_as_its_matrix(A, form):
    operator = checked_operator(FORMS[form](A))
    assert checked_operator(operator) is operator
    assert (operator.shape, operator.dtype, operator.tight) == (A.shape, A.dtype, None)
    for unit in 1, 1 + 2j:
        for more in (), (3,):
            x, u = (unit * RNG.standard_normal((size, *more)) for size in A.shape[::-1])
            np.testing.assert_allclose(operator.forward(x), A @ x, strict=True)
            np.testing.assert_allclose(operator.adjoint(u), A.conj().T @ u, strict=True)
    np.testing.assert_allclose(operator.columns(np.array([4, 1])), A[:, [4, 1]])
    np.testing.assert_allclose(operator.formed(), A)
    np.testing.assert_allclose(operator.norms, np.linalg.norm(A, axis=0))


def test_a_large_partial_transform_is_tight_and_has_estimated_norms():
    rows = pylops.Restriction(4096, np.arange(0, 4096, 2), dtype=complex)
    operator = checked_operator(3 * rows @ pylops.signalprocessing.FFT(4096))
    assert operator.tight == pytest.approx(9)
    assert not operator.exact_norms
    np.testing.assert_allclose(operator.norms, 3 / np.sqrt(2), rtol=0.5)


def test_products_that_are_complex_outweigh_a_real_dtype():
    assert checked_operator(wrapped(COMPLEX, dtype=float)).is_complex


@pytest.mark.parametrize(
    ("A", "message"),
    [
        (wrapped(REAL, rmatvec=None), "needs a working rmatvec"),
        (wrapped(REAL, rmatvec=lambda u: 2 * u @ REAL), "not the adjoint"),
        (wrapped(COMPLEX, rmatvec=lambda u: u @ COMPLEX), "not the adjoint"),
        (wrapped(REAL, matvec=lambda x: (REAL @ x).astype("f4")), "double precision"),
        (wrapped(REAL, matvec=lambda x: np.full(5, np.nan)), "must be finite"),
        (wrapped(REAL, matvec=lambda x: x), "matvec failed"),
        (wrapped(1e200 * REAL), "rescale"),
        (LinearOperator((4, 2**30), abs, dtype=float), "the limit is"),
        (sparse.csr_array([[1, np.inf]]), "must be finite"),
        ([[1j, np.nan]], r"A\[0, 1\] is"),
        ([1j, 2], "rows and columns"),
    ],
)
def test_a_faulty_operator_is_refused(A, message):
    with pytest.raises(InputError, match=message):
        checked_operator(A)


def test_the_first_engine_keeps_what_it_could_always_solve():
    y = np.ones(5)
    for A in REAL, REAL.tolist(), REAL.astype("f4"), sparse.csr_array(REAL), checked_matrix(REAL):
        assert all(is_plain(A, form) for form in (y, list(y), y[:, None], y[None]))
        assert not any([is_plain(A, 1j * y), is_plain(A, np.ones((5, 2))), is_plain(A, y, 3)])
    for A in COMPLEX, wrapped(REAL), checked_operator(REAL), sparse.eye_array(10**5):
        assert not is_plain(A, y)
