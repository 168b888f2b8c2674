"""A user's function runs as it would here, from the same state in every trial."""

import importlib
import os
import random
import sys

import numpy as np
import pytest
from support import small

from wl1lab import SweepError

HEAD = """import collections, dataclasses, functools, itertools, random, types
import numpy as np
from random import random as uniform
from numpy.random import rand
"""


def notebook(cell, namespace=None):
    namespace = {"__name__": "__main__"} if namespace is None else namespace
    exec(HEAD + cell, namespace)
    return namespace["f"]


def outputs(function, seeds):
    sweep = small(algorithm={"name": function, "label": "f"})
    return [sweep.trial("f", 0, seed).estimate[0] for seed in seeds]


@pytest.mark.parametrize(
    ("state", "step"),
    [
        ("N = 0", "global N; N += 1; v = N"),
        ("L = []", "L.append(1); v = len(L)"),
        ("D = {'a': {}}", "D['a'][y[0]] = 1; v = len(D['a'])"),
        ("C = collections.Counter()", "C['a'] += 1; v = C['a']"),
        ("Q = collections.deque()", "Q.append(1); v = len(Q)"),
        ("X = np.zeros(3)", "X[1] += 1; v = X[1]"),
        ("X = np.zeros(100_000)", "X[:] += 1; v = X[7]"),
        ("S = types.SimpleNamespace(n=0)", "S.n += 1; v = S.n"),
        ("class K: __slots__ = ['n']\nS = K(); S.n = 0", "S.n += 1; v = S.n"),
        ("class K: n = 0", "K.n += 1; v = K.n"),
        ("", "f.n = getattr(f, 'n', 0) + 1; v = f.n"),
        ("def g(seen=[]): seen.append(1); return len(seen)", "v = g()"),
        (
            "def h():\n n = 0\n def g():\n  nonlocal n; n += 1; return n\n return g\ng = h()",
            "v = g()",
        ),
        ("R = np.random.default_rng(1)", "v = R.random()"),
        ("R = np.random.RandomState(1)", "v = R.rand()"),
        ("R = random.Random(1)", "v = R.random()"),
        ("I = itertools.count(1)", "v = next(I)"),
        ("I = iter([4, 5, 6])", "v = next(I)"),
    ],
)
def test_no_state_carries_from_trial_to_trial(state, step):
    cell = f"{state}\ndef f(A, y):\n    {step}\n    return np.full(40, v)"
    assert outputs(notebook(cell), range(3)) == [notebook(cell)(None, [0])[0]] * 3


@pytest.mark.parametrize("draw", ["random.random()", "uniform()", "np.random.rand()", "rand()"])
def test_the_global_generators_are_seeded_by_the_trial_and_left_as_they_were(draw):
    function = notebook(f"def f(A, y): return np.full(40, {draw})")
    state = random.getstate(), np.random.get_state()[1].tolist()
    first, second, again = outputs(function, [0, 1, 0])
    assert first == again != second
    assert state == (random.getstate(), np.random.get_state()[1].tolist())


CACHING = """
@functools.lru_cache
def table(n): return 1 if n < 2 else table(n - 1) + 1
class Model:
    def __init__(self): self.me, self.kin = self, {"all": [self]}
    @functools.cached_property
    def gain(self): return GAIN
    def __call__(self, A, y): return np.full(40, self.kin["all"][0].gain * table(3))
GAIN, f = 2, Model()
"""


def test_caches_and_cycles_are_accepted_and_filling_them_changes_nothing(run):
    function = notebook(CACHING)
    before = small(algorithm=function).definition.stored()
    assert (run(small(2, function)).status == 1).all()
    assert function(None, None)[0] == outputs(function, [0])[0] == 6
    assert small(algorithm=function).definition.stored()["algorithms"].keys() == {"Model"}
    assert small(algorithm=function).definition.stored() == before


def test_a_class_in_a_notebook_still_sees_the_notebooks_values():
    namespace = {"__name__": "__main__"}
    function = notebook(
        "class K:\n    def __call__(self, A, y): return np.full(40, V)\nV, f = 1, K()", namespace
    )
    assert outputs(function, [0]) == [1]
    namespace["V"] = 2
    assert outputs(function, [0]) == [2]


def test_a_trial_run_here_leaves_the_sessions_own_variables_alone():
    namespace = {"__name__": "__main__"}
    cell = "import numba\n@numba.njit\ndef g(v): return v\ndef f(A, y): return g(y @ A)\nkept = 1"
    sweep = small(algorithm=notebook(cell, namespace))
    namespace |= {"kept": 2, "later": 3}
    sweep.trial("f", 0, 0)
    assert (namespace["kept"], namespace["later"]) == (2, 3)


def test_trials_that_differ_only_in_their_noise_get_other_random_numbers():
    function = notebook("def f(A, y): return np.full(40, np.random.rand())")
    sweep = small(1, function, same_matrix=True, signals=np.arange(40), noise_std=0.1)
    assert len({sweep.trial("f", 0, seed).estimate[0] for seed in range(4)}) == 4


def test_locals_that_a_comprehension_reads_may_be_renamed_but_not_swapped():
    def code(first, second, term):
        cell = f"def f(A, y):\n {first}, {second} = y[:2]\n return [{term} for v in A[0]]"
        return small(1, notebook(cell)).definition.stored()["algorithms"]["f"]["code"]

    assert code("a", "b", "a - b") == code("z", "c", "z - c") != code("a", "b", "b - a")


def test_a_package_may_be_named_by_a_file_and_imported_by_a_name(here, monkeypatch):
    (here / "parcel").mkdir()
    files = {
        "__init__": "",
        "first": "LEVEL = 1",
        "second": "LEVEL = 2",
        "core": "import importlib\nfrom .first import LEVEL\ndef f(A, y):\n"
        " return [LEVEL + importlib.import_module('parcel.second').LEVEL] * 40",
    }
    for name, text in files.items():
        (here / "parcel" / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(here)
    importlib.import_module("parcel.second").LEVEL = 20
    assert outputs(importlib.import_module("parcel.core").f, [0]) == [21]
    assert outputs("parcel/core.py:f", [0]) == [3]


CELL = """import os
def helper(v):
    '''Doubles.'''
    result = 2 * v
    return result
def f(A, y):
    '''Mine.'''
    return helper(np.dot(y, A))
"""


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("Mine.", "Mine, and documented.", True),
        ("    '''Doubles.'''\n", "", True),
        (
            "import os",
            "import json\nLIMIT = 3\nclass Other: pass\n@functools.cache\ndef g(): pass",
            True,
        ),
        ("result", "doubled", True),
        ("def f(A, y)", "def f(A: 'matrix', y)", True),
        ("2 * v", "3 * v", False),
        ("np.dot", "np.matmul", False),
    ],
)
@pytest.mark.parametrize("where", ["file", "notebook"])
def test_only_edits_that_can_matter_change_a_definition(here, where, old, new, same):
    def stored(text):
        (here / "mine.py").write_text(HEAD + text)
        return small(
            algorithm="mine.py:f" if where == "file" else notebook(text)
        ).definition.stored()

    assert (stored(CELL) == stored(CELL.replace(old, new))) == same


@pytest.fixture
def module(here, monkeypatch):
    """An imported module whose function adds up what can be set on it and on its helper."""
    (here / "lab_helper.py").write_text("OFFSET = 0\ndef part(): return 0")
    (here / "lab.py").write_text(
        "import numpy as np\nGAIN, TABLE, UNSET = 0, {'a': 0}, object()\nclass K: level = 0\n"
        "def f(A, y, mark=UNSET):\n    import lab_helper as h\n    assert mark is UNSET\n"
        "    return np.full(40, GAIN + TABLE['a'] + K.level + f.extra + h.OFFSET + h.part())\n"
        "f.extra = 0"
    )
    monkeypatch.syspath_prepend(here)
    yield importlib.import_module("lab")
    for name in "lab", "lab_helper":
        sys.modules.pop(name, None)


def test_whatever_was_set_on_an_imported_module_reaches_the_workers(run, module):
    helper = importlib.import_module("lab_helper")
    module.GAIN, module.TABLE["a"], module.K.level, module.f.extra = 1, 2, 4, 8
    helper.OFFSET, helper.part = 16, lambda: 32
    data = run(
        small(1, module.f, {"measures": [{"name": lambda estimate: estimate[0], "label": "v"}]})
    )
    assert (data.v == 63).all()
    assert outputs("lab.py:f", [0]) == [0]


def test_a_module_that_was_edited_but_not_reloaded_is_refused(module, here):
    (here / "lab.py").write_text((here / "lab.py").read_text().replace("GAIN +", "2 * GAIN +"))
    with pytest.raises(SweepError, match="reload that module"):
        small(algorithm=module.f)


def test_an_editable_package_is_watched_and_sent(here, monkeypatch):
    class Finder:
        """As pip installs for an editable package, whose folder is not on the path."""

        def find_spec(self, name, path=None, target=None):
            return importlib.machinery.PathFinder.find_spec(name, [os.fspath(here / "src")])

    (here / "src/labkit").mkdir(parents=True)
    (here / "mine.py").write_text("import labkit\ndef f(A, y): return labkit.gain() * y @ A")
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, Finder()])
    entries = []
    for gain in 1, 2:
        (here / "src/labkit/__init__.py").write_text(f"def gain(): return {gain}")
        definition = small(algorithm="mine.py:f").definition
        entries.append(definition.stored())
    assert entries[0] != entries[1]
    assert "labkit" in definition.inputs.provenance()["mine.py:f"]["modules"]
