"""MATLAB functions, on real Octave."""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pytest
from conftest import require
from support import SWEEP, cli, finish, small, spawn, wait_for

import wl1lab
from wl1lab import StoreError, SweepError
from wl1lab.analysis import TrialStatus
from wl1lab.pipeline.errors import OctaveCrashError, OctaveError
from wl1lab.pipeline.user.inputs import Inputs
from wl1lab.pipeline.user.octave.files import Files

OMP = """function [x, chosen, info] = greedy(y, A, k)
% Orthogonal matching pursuit.
chosen = []; r = y; x = zeros(1, size(A, 2));
for step = 1:k
    chosen(end + 1) = best(A, r);
    z = A(:, chosen) \\ y;
    r = y - A(:, chosen) * z;
end
x(chosen) = z;
info.misfit = norm(r); info.luck = rand();
"""
BEST = "function j = best(A, r)\n[~, j] = max(abs(A' * r) ./ sqrt(sum(abs(A) .^ 2))'); % one\n"
A, Y = np.arange(6.0).reshape(2, 3), np.array([1.0, 2.0])


@pytest.fixture(autouse=True)
def _octave(here):
    require(shutil.which("octave-cli"), "octave")


def write(**files):
    for name, text in files.items():
        path = Path(f"{name}.m")
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())


def function(text, name="mine", **others):
    write(**{name: text}, **others)
    return Inputs().add_function(f"{name}.m", 2, "name")


def call(mine, seed=0, **options):
    return mine.call((A, Y), options, seed)[0]


def test_a_sweep_agrees_with_the_built_in_method_verifies_and_notices_edits(run, verify):
    write(greedy=OMP, best=BEST, unrelated="function unrelated\n")
    sweep = {"algorithm": ["omp", "greedy.m"], "seeds": 6, "k": [1, 6]}
    data = run(small(**sweep))
    ours, theirs = data.sel(algorithm="omp"), data.sel(algorithm="greedy.m")
    assert 0 < ours.recovered.mean() < 1
    np.testing.assert_array_equal(theirs.recovered, ours.recovered)
    np.testing.assert_allclose(theirs.relative_error, ours.relative_error, 1e-5, 1e-6)
    assert (theirs.chosen.count("chosen_step") == theirs.k).all()  # also with one entry
    assert len(np.unique(theirs.luck)) == theirs.luck.size
    assert ((theirs.misfit < 1e-9) == (theirs.recovered == 1)).all()
    checked = verify(files=["greedy.m"], sample=None)
    assert checked
    assert checked.compared == data.status.size
    assert "greedy.m; name the files" in str(verify(sample=1))

    write(best="% Remarks.\n" + BEST.replace("% one", "").replace(" * ", "*"), unrelated="x = 1")
    assert run(small(**sweep)).equals(data)
    write(best=BEST.replace("max", "min"))
    with pytest.raises(StoreError, match=r"'greedy.m' with other code"):
        run(small(**sweep))
    assert not verify(files=["greedy.m"], sample=20)
    assert run(small(**sweep), redo="greedy").recovered.sel(algorithm="greedy.m").sum() == 0


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "mine",
            b"\xef\xbb\xbf% r\xc3\xa9sum\xc3\xa9\r\nfunction x = mine(A, y, k)\r\nBODY\r\nend",
        ),
        ("mine", b"% caf\xe9 \x85 function z = no(a)\rfunction[x]=other(A,y,k) % it's\rBODY\r"),
        ("mine", b"%{\nfunction no\n %{\n %}\nfunction no\n%}\n\nfunction x=mine(y,A,k), BODY end"),
        ("mine", b"function ... it\n [x ...\n] = mine(b, ... (m, 1)\n Phi, ~, k, varargin)\nBODY"),
        ("my method-2", b"function varargout = f(k, A, y)\nBODY varargout = {x};\nfunction g\n"),
    ],
)
def test_a_function_line_is_read_as_people_write_it(name, text):
    body = b"x = k * Phi' * b;" if b"Phi" in text else b"x = k * A' * y;"
    mine = function(text.replace(b"BODY", body), name)
    assert list(mine.parameters) == ["k"]
    assert call(mine, k=2)["x"].ravel().tolist() == (2 * A.T @ Y).tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("% function x = mine(A, y)\nx = A \\ y;", "cannot load mine.m: it is a script"),
        ("function mine(A, y)\n", "returns nothing"),
        ("function x = mine(A)\n", r"takes \(A\), but must take a matrix and measurements"),
        ("function x = mine(A, y, rng)\n", "takes rng"),
        ("function x = mine(A, y)\n\nx = (1 + ;\n", r"syntax error \(mine.m, line 3\)"),
        ("function x = mine(A, y, K)\nx = K;", "mine.m needs K"),
        ("function x = mine(A, y, tol, k)\nif nargin < 3, tol = 1; end", "mine.m needs tol"),
    ],
)
def test_what_cannot_run_is_refused_with_the_sweep(text, message):
    write(mine=text)
    with pytest.raises(SweepError, match=message):
        small(algorithm="mine.m")


def test_a_missing_octave_or_oct2py_is_named_before_anything_starts(here, monkeypatch):
    write(mine=OMP)
    (here / "s.toml").write_text(SWEEP.replace("basis_pursuit", "mine.m"))
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(here))
        assert "GNU Octave was not found" in cli("run", "s.toml", "--store", "s.zarr").output
    monkeypatch.setitem(sys.modules, "oct2py", None)
    assert "oct2py is not installed" in cli("run", "s.toml", "--store", "s.zarr").output
    assert not (here / "s.zarr").exists()


def test_values_arrive_as_matlab_expects_and_optional_ones_are_left_out():
    text = """function s = mine(A, y, k, gap, steps, word, flag, last)
    if isempty(gap), gap = 7; end
    if nargin < 8, last = 9; end
    s = struct('x', single(A(1, :)), 'half', k / 2, 'shapes', [size(y) size(steps)], 'gap', gap, ...
        'word', strcmp(word, 'é''s 5%'), 'flag', islogical(flag), 'last', last, 'none', []);"""
    mine = function(text)
    result = call(mine, k=3, steps=[1, 2, 4], word="é's 5%", flag=True)
    assert mine.returned("estimate", result.pop("x"), (3,)).tolist() == [0, 1, 2]
    assert result.pop("shapes").tolist() == [2, 1, 3, 1]
    assert result == {"half": 1.5, "gap": 7, "word": True, "flag": True, "last": 9}
    assert mine.lacking(["k", "steps", "flag"]) == ["word"]


@pytest.mark.parametrize("place", ["counter", "private/counter"])
def test_each_call_is_seeded_and_finds_nothing_of_the_last(place):
    text = """function [x, left] = mine(A, y)
    global seen; persistent count; mlock;
    x = [rand(1, 2) randn(1, 2) randi(1e9) randperm(9) rande() randg(2) randp(1e9)];
    left = [numel(seen) numel(count) counter() evalin('base', 'exist("stray")') exist('mine')];
    left(end + 1) = strcmp(warning('query', 'my:own').state, 'off') + exist('deep');
    left(end + 1) = numel(getenv('MINE')) + isappdata(0, 'mine') + isempty(getenv('PATH'));
    setenv('MINE', 'a'); putenv('MINE', 'b'); unsetenv('PATH'); setappdata(0, 'mine', 1);
    seen = 1; count = 1; assignin('base', 'stray', 1); warning('off', 'my:own');
    addpath(fullfile(pwd, 'lib')); rand('seed', 1); cd(tempdir);"""
    counter = (
        "function n = counter\nn = inner();\nfunction n = inner\npersistent c; n = numel(c); c = 1;"
    )
    mine = function(text, **{place: counter, "lib/deep": "function deep\n"})
    first, other, again = call(mine, 1), call(mine, 2), call(mine, 1)
    assert first["left"].tolist() == other["left"].tolist() == [0, 0, 0, 0, 2, 0, 0]
    assert first["x"].tolist() == again["x"].tolist()
    assert (first["x"] != other["x"])[0, [0, 1, 2, 3, 4, -3, -2, -1]].all()


def test_it_runs_its_files_as_they_were_beside_its_data_and_apart_from_namesakes():
    text = """function x = mine(A, y)
    clear all; addpath('../lib'); x = zero() + helper() + load('offset.txt');"""
    write(**{"lib/zero": "function v = zero\nv = 0;"})
    functions = []
    for folder, value in (("one", 1), ("two", 2)):
        helper = {f"{folder}/helper": f"function v = helper\nv = {value};"}
        functions.append(function(text, f"{folder}/mine", **helper))
        Path(folder, "offset.txt").write_text(f"{10 * value}")
    write(**{"one/helper": "function v = helper\nv = 0;"})
    assert [call(mine)["x"].item() for mine in functions * 2] == [11, 22, 11, 22]


def test_the_hash_has_the_code_that_can_be_reached_and_no_more():
    def digests(main, **files):
        write(mine=f"function x = mine(A, y)\n{main}\n", **files)
        found = Files.beside(Path("mine.m"))
        return found.code, found.values

    assert digests("x = [1 -2]'; % it's") == digests("x=[1  ...\n  -2]';\n%{\nno\n%}")
    different = ["x = [1 -2];", "x = [1 - 2];", "x = '%a';", "x = '%b';", "x = y'; x = '%b';"]
    assert len({digests(main) for main in different}) == len(different)
    for main, file in [("x = f();", "+p/f"), ("feval('g')", "g"), ("addpath lib; h", "lib/h")]:
        assert digests(main, **{file: "1"})[0] != digests(main, **{file: "2"})[0]
    assert digests("x = 1;", g="1") == digests("x = 1;", g="2")
    before, after = digests("feval(word)", g="1"), digests("feval(word)", g="2")
    assert (before[0] == after[0], before[1] == after[1]) == (True, False)


def test_errors_have_their_line_and_a_crash_costs_one_call(capsys):
    text = """function x = mine(A, y, code)
    x = 1; fprintf('begun\\nand'); pause(0.02);
    eval(code);"""
    mine = function(text, bad="function bad\n\nrepmat();", broken="function broken\n\n\nx = );")
    for code, message, place in [
        ("y(9)", "out of bound", "mine.m, line 3"),
        ("bad", "Invalid call", "bad.m, line 3"),
        ("broken", "syntax error", "broken.m, line 4"),
        ("exit(0)", "exit would end Octave", "mine.m, line 3"),
        ("keyboard", "waits for a person", "mine.m, line 3"),
        ("input('k?')", "waits for a person", "mine.m, line 3"),
        ("pause", "waits for a key", "mine.m, line 3"),
    ]:
        with pytest.raises(OctaveError, match=message) as raised:
            call(mine, code=code)
        assert raised.value.place == place
    with pytest.raises(MemoryError):
        call(mine, code="zeros(1e9)")
    with pytest.raises(OctaveCrashError, match="exited with status 3"):
        call(mine, code="builtin('exit', 3)")
    capsys.readouterr()
    assert mine.call((A, Y), {"code": ""}, 0)[1] >= 0.02
    assert capsys.readouterr().out == "begun\nand"


def test_measures_criteria_and_generators_may_be_matlab_too():
    write(
        close_by="function ok = close_by(x, estimate)\nok = norm(x - estimate) < 1e-6;",
        flat="function [A, y, x] = flat(m, n, k, height)\nA = randn(m, n); x = zeros(n, 1);\n"
        "x(randperm(n, k)) = height; y = A * x;",
    )
    options = {"kind": "flat.m", "height": 3, "criterion": "close_by.m"}
    easy, again, hard = (wl1lab.run_trial("omp", 40, 3, m, 0, **options) for m in (30, 30, 4))
    assert (easy.recovered, hard.recovered, easy.instance.x.sum()) == (True, False, 9)
    assert easy.instance.fingerprint() == again.instance.fingerprint()
    assert small(top={"measures": ["close_by.m"]}).definition.measures[0].label == "close_by"


@pytest.mark.parametrize("problem", [{"complex": True}, {"vectors": 3}, {"matrix": "fourier"}])
def test_complex_data_several_vectors_and_fast_matrices_arrive_whole(problem):
    write(mine="function x = mine(A, y)\nx = pinv(A) * y;")
    trial = wl1lab.run_trial("mine.m", 16, 2, 8, 0, **problem)
    matrix = trial.instance.A @ np.eye(16)
    np.testing.assert_allclose(trial.estimate, np.linalg.pinv(matrix) @ trial.instance.y, 0, 1e-12)


def test_solve_takes_a_matlab_function():
    write(greedy=OMP, best=BEST)
    np.save("A.npy", matrix := np.random.default_rng(0).standard_normal((10, 20)))
    np.save("y.npy", 2 * matrix[:, 7])
    result = cli("solve", "A.npy", "y.npy", "--algorithm", "greedy.m", "--option", "k=1")
    assert "x[7] = 2" in result.output


def test_a_crash_or_a_hang_costs_its_trial_and_a_kill_leaves_no_octave(here):
    write(
        mine=f"""function x = mine(A, y, m)
        x = A \\ y; disp('working');
        file = fopen('{here}/pids', 'a'); fprintf(file, '%d\\n', getpid()); fclose(file);
        if m == 12, kill(getpid(), 11); pause(5); end
        while m >= 28, end"""
    )
    sweep = SWEEP.replace("basis_pursuit", "mine.m").replace("12\n", "1\ntime_limit = 3\n", 1)
    (here / "s.toml").write_text(sweep)
    _, said = finish(spawn("run", "s.toml", "--store", "s.zarr", "--workers", 1))
    data = wl1lab.open_store("s.zarr").squeeze()
    assert data.status.values.tolist() == [TrialStatus.CRASHED, 1, TrialStatus.TIMEOUT]
    assert "Octave died of Segmentation fault" in data.message.values[0]
    assert "working" in said

    def pids():
        return list(map(int, (here / "pids").read_text().split()))

    assert not any(map(psutil.pid_exists, pids()))
    owners = [p.name.split("-")[-2] for p in Path(tempfile.gettempdir()).glob("wl1lab-octave-*")]
    assert all(psutil.pid_exists(int(owner)) for owner in owners)
    (here / "s.toml").write_text(sweep.replace("[12, 20, 28]", "30").replace("= 3\n", "= 99\n", 1))
    count, driver = len(pids()), spawn("run", "s.toml", "--store", "t.zarr", "--workers", 1)
    wait_for(lambda: len(pids()) > count)
    driver.kill()
    driver.communicate()
    wait_for(lambda: not psutil.pid_exists(pids()[-1]), 20)


def test_published_code_gets_k_under_its_own_name_and_may_report_in_words(run):
    text = """function [s, Out] = published(y, Phi, K)
    s = greedy(y, Phi, K); Out.K = K; Out.exit = 'done'; Out.opts.a = 1; Out.iterates = eye(2);"""
    write(greedy=OMP, best=BEST, published=text)
    data = run(small(2, ["omp", {"name": "published.m", "K": "k"}], k=[2, 5], m=28))
    assert data.K[1].values.tolist() == [[2, 2], [5, 5]]
    assert data.recovered[1].values.tolist() == data.recovered[0].values.tolist()
    assert not {"exit", "opts", "iterates"} & {*data}
    assert list(wl1lab.analysis.definition(data)["algorithms"].values())[1]["facts"] == ["k"]
    with pytest.raises(ValueError, match="give a number"):
        call(function(text, "published"), K="k")
