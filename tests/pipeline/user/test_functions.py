import json
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from support import SWEEP, cli, small

import wl1lab
from wl1lab import StoreError, SweepError

MINE = """import helper

def recover(A, y, k, boost=1.0):
    from tools.late import unchanged
    return unchanged(helper.solve(A, y, k)) * boost

def unrelated(): return 1
"""
HELPER = "from wl1lab.solvers import omp\ndef solve(A, y, k): return omp(A, y, k=k).x\n"


@pytest.fixture
def project(here):
    (here / "tools").mkdir()
    (here / "tools/late.py").write_text("def unchanged(x): return x")
    (here / "mine.py").write_text(MINE)
    (here / "helper.py").write_text(HELPER)
    return here


def test_a_file_runs_with_its_helpers_and_swept_options(run, project):
    data = run(small(algorithm=["omp", {"name": "mine.py:recover", "boost": [1, 2]}]))
    assert data.algorithm.values.tolist() == ["omp", "mine.py:recover", "mine.py:recover(boost=2)"]
    assert data.recovered[0].values.tolist() == data.recovered[1].values.tolist()
    assert data.recovered[0].any()
    assert not data.recovered[2].any()
    assert (
        json.loads(data.attrs["runs"])[0]["code"]["mine.py:recover"]["modules"]["helper"] == HELPER
    )


@pytest.mark.parametrize("file", ["mine.py", "helper.py", "tools/late.py"])
def test_changed_code_is_never_mixed_with_old_results(run, project, file):
    before = run(small(algorithm=["omp", "mine.py:recover"]))
    text = (project / file).read_text()
    (project / file).write_text(text.replace("return ", "return 0 * ", 1))
    sweep = small(13, ["omp", "mine.py:recover"])
    with pytest.raises(StoreError, match=r"--redo 'mine\.py:recover'"):
        run(sweep)
    after = run(sweep, redo="mine.py:recover")
    assert after.seconds[0, :, :12].equals(before.seconds[0])
    assert (after.recovered[1] == 0).all()


def test_comments_and_unrelated_functions_change_nothing(run, project):
    run(small(algorithm="mine.py:recover"))
    (project / "mine.py").write_text("# A comment.\n" + MINE.replace("return 1", "return 2"))
    assert (run(small(algorithm="mine.py:recover")).run == 0).all()


def notebook(cell):
    namespace = {"__name__": "__main__"}
    exec(cell, namespace)
    return small(algorithm=namespace["recover"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("STEP = 1", "STEP = 2"),
        ("x + 1", "x + 2"),
        ("gain=3", "gain=4"),
        ("self.v = 5", "self.v = 6"),
    ],
)
def test_a_notebook_function_changes_with_whatever_it_reads(old, new):
    cell = (
        "import numpy as np\nSTEP = 1\nNAMES = {'a', 'b'}\ndef inner(x): return x + 1\n"
        "class C:\n    def __init__(self): self.v = 5\n"
        "def recover(A, y, gain=3): return np.zeros(40) + inner(STEP) + C().v + len(NAMES)"
    )
    first, moved, changed = (
        notebook(text).definition.stored()
        for text in (cell, "\nother = 1\n" + cell, cell.replace(old, new))
    )
    assert first == moved != changed


def test_a_function_gets_copies_and_only_the_facts_it_names(run):
    def vandal(A, y, weights, *, noise_std, k, **rest):
        assert (k, noise_std, weights.sum(), rest) == (6, 0, 38, {})
        A[:], y[:], weights[:] = 0, 0, 0
        return np.zeros((40, 1))

    def as_list(A, y, weights, scale):
        return list(wl1lab.solvers.basis_pursuit(A, y, scale * weights).x)

    data = run(
        small(
            algorithm=[
                vandal,
                {"name": partial(as_list, scale=2), "label": "list"},
                "basis_pursuit",
            ],
            known=2,
        )
    )
    assert (data.status == 1).all()
    assert data.recovered[1].values.tolist() == data.recovered[2].values.tolist()
    assert data.recovered[2].any()


def test_a_function_may_reuse_the_array_that_it_returns(run):
    def thrifty(A, y, k, buffer=np.zeros(40)):  # noqa: B008
        buffer[:] = wl1lab.solvers.omp(A, y, k=k).x
        return buffer

    errors = run(small(algorithm=[thrifty, "omp"]), trials_per_task=100).relative_error
    assert errors[0].values.tolist() == errors[1].values.tolist()


def test_a_random_function_is_repeatable(run):
    sweep = small(algorithm=lambda A, y, rng: np.random.rand(40) + rng.random(40))
    errors = run(sweep).relative_error
    assert errors.equals(run(sweep, "other.zarr", trials_per_task=5).relative_error)
    assert errors[0, 1, 2] == np.float32(
        sweep.trial(sweep.labels[0], 1, 2).record["relative_error"]
    )


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (np.zeros(39), r"shape \(39,\)"),
        (np.zeros((1, 40)), "shape"),
        ({"estimate": np.zeros(40)}, "no estimate"),
        ({"x": np.zeros(40), "m": 1}, "a name that a store cannot take"),
        ({"x": np.zeros(40), "note": "text"}, "give a real number"),
        ({"x": np.zeros(40), "trace": np.zeros(1001)}, "at most 1,000"),
        (None, "no estimate"),
        ("text", "real numbers"),
    ],
)
def test_a_wrong_result_is_an_error_that_names_the_function(run, result, words):
    def broken(A, y):
        return result

    with pytest.warns(UserWarning, match=f"broken.*{words}"):
        assert (run(small(1, broken)).status == 3).all()


def test_a_mended_function_replaces_its_errors_unasked(here):
    (here / "s.toml").write_text(SWEEP.replace("basis_pursuit", "mine.py:recover"))
    (here / "mine.py").write_text("def recover(A, y): return 1 / 0")
    failed = cli("run", "s.toml", "--store", "s.zarr", "--workers", 1)
    assert failed.exit_code == 1
    assert "ZeroDivisionError: division by zero (mine.py, line 1)" in failed.stderr
    (here / "mine.py").write_text("def recover(A, y): return y @ A")
    assert cli("run", "s.toml", "--store", "s.zarr", "--workers", 1).exit_code == 0


def test_a_script_without_a_main_guard_works(here):
    script = """import wl1lab
def recover(A, y): return wl1lab.solvers.basis_pursuit(A, y).x
sweep = wl1lab.Sweep(seeds=3, problem=dict(n=20, k=2, m=18), algorithm={})
print(wl1lab.run(sweep, "s.zarr", workers=1, progress=False).recovered.mean().item())"""
    (here / "script.py").write_text(script.format("recover"))
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "1.0\n"
    (here / "script.py").write_text(script.format('"script.py:recover"'))
    with pytest.raises(SweepError, match="__main__"):
        small(algorithm="script.py:recover")


def test_a_generator_plugs_in_with_swept_options(run, here):
    code = """import numpy as np
def blocks(rng, n, k, m, size=1):
    A, x = rng.standard_normal((m, n)), np.zeros(n)
    x[:k] = size
    return {"A": A, "y": A @ x, "x": x, "weights": np.arange(n) >= k}"""
    (here / "gen.py").write_text(code)
    data = run(small(kind="gen.py:blocks", size=[1, 2], m=[4, 8]))
    assert data["size"].values.tolist() == [1, 1, 2, 2]
    assert data.recovered.mean("seed").values.tolist() == [[0, 1, 0, 1]]
    (here / "gen.py").write_text(code.replace("= size", "= -size"))
    with pytest.raises(StoreError, match="has changed"):
        run(small(20, kind="gen.py:blocks", size=[1, 2], m=[4, 8]))
