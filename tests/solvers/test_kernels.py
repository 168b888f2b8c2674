"""The kernels work on raw pointers, so these tests watch their memory as well as their numbers."""

import ctypes
import mmap
import os
import subprocess
import sys

import awkward
import numpy as np
import pytest
import textbook
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import ROOT

from wl1lab import solvers
from wl1lab.solvers import internal
from wl1lab.solvers.certificate import certify
from wl1lab.solvers.kernels.active.active_set import attempt
from wl1lab.solvers.kernels.active.workspace import allocate
from wl1lab.solvers.program import checked_program

SEEDS, LAYOUTS = st.integers(0, 10**6), st.sampled_from("CF")


def fenced(array, order="C"):
    """A copy that ends where memory may not be read."""
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = mmap.mmap(-1, size + mmap.PAGESIZE)
    fence = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(memory)) + size)
    assert ctypes.CDLL(None).mprotect(fence, mmap.PAGESIZE, 0) == 0
    copy = np.ndarray(array.shape, float, memory, size - array.nbytes, order=order)
    copy[:] = array
    return copy


@given(SEEDS, st.integers(1, 34), st.integers(1, 70), LAYOUTS)
def test_nothing_is_read_past_an_array_and_the_layout_does_not_matter(seed, m, n, order):
    A, y, weights, (low, high) = awkward.problem(seed, m, n, "gaussian", "random", "mixed")
    plain = solvers.weighted_lasso(A, y, weights, penalty=0.1, bounds=(low, high))
    data, bounds = (fenced(A, order), fenced(y)), (fenced(low), fenced(high))
    for start in None, fenced(plain.x / 2):
        solution = solvers.weighted_lasso(
            *data,
            fenced(weights),
            penalty=0.1,
            bounds=bounds,
            linear=fenced(0 * low.clip(0)),
            start=start,
        )
        assert solution.status == "optimal"
        assert_allclose(solution.x, plain.x, atol=1e-8)
    assert solvers.irl1(*data, bounds=bounds, penalty=0.1).status == "optimal"
    assert np.linalg.norm(y - A @ solvers.omp(*data, k=n).x) <= 1e-8
    assert_allclose(internal.checked_matrix(data[0]).norms, np.linalg.norm(A, axis=0))


@pytest.mark.parametrize("name", textbook.METHODS)
@settings(max_examples=25)
@given(SEEDS, st.integers(1, 34), st.integers(1, 70), st.sampled_from(awkward.MATRICES))
def test_a_baseline_reads_nothing_past_an_array_in_either_layout(name, seed, m, n, kind):
    A, y, _, _ = awkward.problem(seed, m, n, kind, "ones", "none")
    A, options = checked_program(A, y).matrix, textbook.told(name, np.arange(1 + seed % n), 0.0)
    layouts = [A._replace(data=fenced(A.A.T if f else A.A), by_column=f) for f in (False, True)]
    by_row, by_column = (getattr(solvers, name)(B, fenced(y), **options).x for B in layouts)
    assert_array_equal(by_row, by_column)
    assert name == "amp" or np.isfinite(by_row).all()


def test_no_baseline_writes_past_the_memory_that_it_allocates():
    """Numba allocates through Python, whose debugging allocator aborts on a spoilt margin."""
    script = """if True:
        from textbook import METHODS, draw, told
        from wl1lab import solvers
        for seed in range(120):
            n, m = 1 + seed % 67, 1 + 7 * seed % 53
            A, y, _, support = draw(seed, n, 1 + 5 * seed % n, m)
            for name in METHODS:
                getattr(solvers, name)(A, y, **told(name, support, 0.0))
    """
    environment = os.environ | {"PYTHONMALLOC": "debug"}
    subprocess.run([sys.executable, "-c", script], cwd=ROOT / "tests", env=environment, check=True)


@given(SEEDS, st.integers(1, 50), st.integers(1, 300), LAYOUTS, st.sampled_from(awkward.MATRICES))
def test_the_active_set_neither_reads_unset_memory_nor_writes_outside_it(seed, m, n, order, kind):
    A, y, weights, bounds = awkward.problem(seed, m, n, kind, "some zero", "mixed")
    answers = []
    for margin, filling in (64, 0.0), (67, np.nan), (69, 1e300), (71, -1.0):
        program = checked_program(np.array(A, order=order), y, weights, 0.0, bounds)
        floats, integers = allocate(m, n, program.by_column)
        floats, integers = np.full(len(floats) + 2 * margin, filling), np.pad(integers, margin)
        x, dual, inside = np.zeros(n), np.full(m, filling), slice(margin, -margin)
        attempt(program[:], x, dual, floats[inside], integers[inside], n)
        for outside in slice(margin), slice(-margin, None):
            assert_array_equal(floats[outside], filling)
            assert not integers[outside].any()
        answers.append(np.r_[x, dual].tobytes())
    assert len(set(answers)) == 1


@given(SEEDS, st.integers(1, 40), st.integers(0, 90), st.sampled_from([0, 1e-13, 1e-7, 1]))
def test_uniqueness_agrees_with_the_singular_values(seed, n, spare, gap):
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((n + spare, n))
    A[:, -1] = A[:, :-1].sum(1) / n + gap * A[:, -1]
    A[: seed % 2 * spare] = 0  # Then the first rows show nothing.
    least = np.linalg.svd(A / np.maximum(np.linalg.norm(A, axis=0), 1e-300))[1][-1]
    zeros = np.zeros(len(A))
    program = checked_program(A * 10 ** rng.uniform(-3, 3, n), zeros, 0, 1.0)
    assert certify(program, np.zeros(n), zeros).unique == (least > 1e-10)


@pytest.mark.parametrize("place", [0, 9, 10])
def test_the_certificate_never_uses_another_vectors_product(place):
    A, y, _, _ = awkward.problem(0, 11, 30, "gaussian", "ones", "none")
    solution, program = solvers.basis_pursuit(A, y), checked_program(A, y)
    dual = solution.certificate.dual
    assert certify(program, solution.x, dual).optimal
    dual[place] += 1e-3
    assert not certify(program, solution.x, dual).optimal
