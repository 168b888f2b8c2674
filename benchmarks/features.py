"""Every other feature, through the command line and through Python, at two sizes.

`keys` runs a sweep for each key, `commands` reads and writes stores and files, and `algorithms`
times one trial of each. ``--only REGEX`` picks rows by their names.
"""

import os
import re
import shutil
import tomllib
from functools import cache
from itertools import count
from pathlib import Path
from time import perf_counter

import numpy as np
import scipy.io
import scipy.sparse
import xarray as xr
from sharing import enlarged
from timing import COMMAND, cost, row, seconds
from trials import task

import wl1lab
from wl1lab import analysis, solvers
from wl1lab.analysis import internal
from wl1lab.pipeline.commands.solving import solve_files
from wl1lab.pipeline.trials.methods import METHODS

SCALES = 1, 10
FRESH = count(1)  # seeds for which no prediction is cached
OWN = """
import numpy as np
from wl1lab import solvers

def flat(rng, n, k, m):
    A, x = rng.standard_normal((m, n)), np.zeros(n)
    x[:k] = 1
    return A, A @ x, x

def pursuit(A, y):
    return solvers.basis_pursuit(A, y)

def traced(A, y):
    x = solvers.basis_pursuit(A, y).x
    return {"x": x, "rounds": 3, "largest": np.sort(x)[-50:]}

def ruled(A, y):
    return solvers.reweighted(A, y, lambda x: 1 / (0.1 + np.abs(x)), max_solves=4)

def misfit(estimate, A, y):
    return np.linalg.norm(A @ estimate - y)

def near(estimate, x):
    return np.abs(estimate - x).max() < 0.1
"""
OCTAVE = """function x = fit(A, y, k)
[~, order] = sort(abs(A' * y), 'descend');
x = zeros(columns(A), 1);
x(order(1:k)) = A(:, order(1:k)) \\ y;
"""
NOISY, LASSO = "problem.snr_db = 25", "algorithm = {{ name = 'lasso', penalty = {} }}".format
# What each row adds to a sweep of basis pursuit. $ stands for the scale.
KEYS = {
    "no key": "",
    "scaling": "problem.scaling = 'unit_columns'",
    "tail": "problem = { amplitudes = 'power_law', decay = 2, tail = true }\nalgorithm = 'omp'",
    "basis dct": "problem.basis = 'dct'",
    "basis db4": "problem.basis = 'db4'",
    "basis haar, image": "problem = { basis = 'haar', shape = [$*16, 16] }",
    "same_matrix": "problem.same_matrix = true",
    "same_signal": "problem.same_signal = true",
    "complex": "problem.complex = true",
    "complex, omp": "problem.complex = true\nalgorithm = 'omp'",
    "complex, irl1": "problem.complex = true\nalgorithm = 'irl1'",
    "block": "problem.block = 4",
    "vectors": "problem.vectors = 4",
    **{
        f"matrix {name}": f"problem.matrix = '{name}'"
        for name in ("rademacher", "sparse", "correlated", "dct", "fourier", "expander")
    },
    "matrix hadamard, 8x": "problem = { matrix = 'hadamard', n = $*256 }",
    "matrix file": "problem.matrix = 'rows$.npy'",
    "signals file": "problem.signals = 'rows$.npy'",
    "generator": "problem.kind = 'own.py:flat'",
    "measure": "measures = ['own.py:misfit']",
    "criterion": "criterion = 'own.py:near'",
    "function": "algorithm = 'own.py:pursuit'",
    "trace": "algorithm = 'own.py:traced'",
    "reweighted": "algorithm = 'own.py:ruled'",
    "Octave": "algorithm = 'fit.m'",
    "radius noise": NOISY + "\nalgorithm = { name = 'basis_pursuit', radius = 'noise' }",
    "penalty max": f"{NOISY}\n" + LASSO("{ rule = 'max', share = 0.05 }"),
    **{
        f"penalty {rule}": f"{NOISY}\n" + LASSO(repr(rule))
        for rule in ("theory", "tuned", "cv", "least_error")
    },
}


def _chosen(names):
    return [name for name in names if re.search(os.environ.get("WL1LAB_ONLY", ""), name)]


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    return str(value).lower() if isinstance(value, bool) else repr(value)


def _save(path, table):
    Path(path).write_text("".join(f"{key} = {_toml(value)}\n" for key, value in table.items()))
    return path


def sweep_file(name, scale):
    """It has 200 trials at the usual size, and 4 at ten times n, m and k."""
    Path("own.py").write_text(OWN)
    Path("fit.m").write_text(OCTAVE)
    if "$.npy" in (text := KEYS[name]):
        np.save(f"rows{scale}.npy", np.random.default_rng(0).normal(size=(2000, 256 * scale)))
    factor = min(scale, 8) if "8x" in name else scale
    text = re.sub(r"\$\*(\d+)", lambda found: str(factor * int(found[1])), text)
    added = tomllib.loads(text.replace("$", str(scale)))
    problem = {"n": 256 * factor, "k": 12 * factor, "m": 88 * factor} | added.pop("problem", {})
    table = {"seeds": 200 if scale == 1 else 4, "algorithm": "basis_pursuit", "problem": problem}
    return _save("sweep.toml", table | added)


def _trial_costs(path):
    """A trial's milliseconds in a worker, and those that are not the algorithm's own."""
    sweep = wl1lab.Sweep.from_file(path)
    run, times = task(sweep), []
    for _ in range(2):
        start, columns = perf_counter(), run().columns
        times.append((total := perf_counter() - start, total - columns["seconds"].sum()))
        assert (columns["status"] == analysis.TrialStatus.DONE).all(), path
    return [1e3 * spent / sweep.trials for spent in min(times)]


def _afresh(function, *arguments, **options):
    shutil.rmtree("new.zarr", ignore_errors=True)
    return function(*arguments, **options)


def keys():
    columns = "Trial, ms", "Outside the solve, ms", "Command, s", "Python, s"
    row("Usual; 10x", *columns, header=True)
    wl1lab.run(sweep_file("no key", 1), "first.zarr", progress=False)
    for name in _chosen(KEYS):
        figures = []
        for scale in SCALES:
            trial = _trial_costs(path := sweep_file(name, scale))
            shell = _afresh(cost, *COMMAND, "run", path, "--store", "new.zarr").wall
            python = _afresh(seconds, wl1lab.run, path, "new.zarr", progress=False)
            figures.append((*trial, shell, python))
        row(name, *("{:.3g}; {:.3g}".format(*pair) for pair in zip(*figures, strict=True)))


def _plane(scale):
    rho = {"start": 0.05, "stop": 1, "step": 0.1 if scale == 1 else 0.01}
    problem = {"n": 50, "delta": {"start": 0.1, "stop": 1, "step": 0.1}, "rho": rho}
    return {"seeds": 10, "algorithm": ["basis_pursuit", "omp", "htp"], "problem": problem}


def _search(scale):
    problem = {"n": 100, "delta": np.linspace(0.2, 0.8, 2 * scale).round(2).tolist()}
    return {
        "algorithm": "omp",
        "problem": problem | {"rho": {"rule": "adaptive", "precision": 0.05}},
    }


def _noisy(scale):
    lasso = {"name": "lasso", "penalty": np.geomspace(0.1, 10, 8).round(3).tolist()}
    problem = {"n": 100, "k": 6, "m": 50, "snr_db": [10, 20, 30]}
    return {"seeds": 100 * scale, "algorithm": lasso, "problem": problem}


def _own(scale):
    problem = {"n": 80, "k": 8, "m": [20, 25, 30, 35]}
    return {"seeds": 200 * scale, "algorithm": "own.py:traced", "problem": problem}


def _curve(scale):
    problem = {"n": 500 * scale, "k": 50, "m": {"rule": "band", "count": 20}}
    return {"seeds": 1, "algorithm": "basis_pursuit", "problem": problem}


SWEEPS = {"plane": _plane, "search": _search, "noisy": _noisy, "own": _own, "curve": _curve}
SAVERS = {
    "npy": np.save,
    "csv": lambda path, A: np.savetxt(path, A, delimiter=","),
    "mat": lambda path, A: scipy.io.savemat(path, {"A": A}),
    "mtx": lambda path, A: scipy.io.mmwrite(path, scipy.sparse.coo_array(A)),
}


@cache
def _made(name):
    """Make an input on first use, by its name, which holds its scale."""
    stem, scale, ending = re.fullmatch(r"(\D+)(\d+)\.(\w+)", name).groups()
    scale, store = int(scale), f"{stem}{scale}.zarr"
    if ending == "toml":
        Path("own.py").write_text(OWN)
        _save(name, SWEEPS[stem](scale))
    elif ending in ("zip", "nc"):
        wl1lab.export(_made(store), name)
    elif stem in SWEEPS:
        wl1lab.run(_made(f"{stem}{scale}.toml"), name, progress=False)
    elif ending == "zarr":
        enlarged(name, (stem == "more") * 500 * scale, 500 * scale)
    else:
        field = {"complex": stem.startswith("complex")}
        drawn = wl1lab.run_trial("oracle", 500 * scale, 20, 200, 0, **field).instance
        SAVERS[ending](name, drawn.y if stem.endswith("y") else drawn.A)
    return name


def _report(store):
    section = internal.store_section("store", wl1lab.open_store(store))
    internal.write_report(Path("report.html"), "Report", [section])


def _on_data(function, *arguments, **options):
    return lambda store, *_: function(wl1lab.open_store(store), *arguments, **options)


def _plot(function, *arguments, **options):
    draw = _on_data(function, *arguments, **options)
    return lambda store: analysis.save_figure(draw(store), "figure.png")


def _run(path, store="new.zarr"):
    wl1lab.run(path, store, progress=False)


def _solve(**given):
    return lambda A, y: solve_files(A, y, None, given)


def _by_hand(read):
    return lambda A, y: solvers.basis_pursuit(read(A), np.load(y))


def _concatenated(*stores):
    parts = [xr.open_zarr(store, chunks=None) for store in stores]
    xr.concat(parts, "seed", data_vars="all", coords="minimal").to_zarr("new.zarr")


def _exported(ending, plain=None):
    return (
        f"export trials$.zarr --out out.{ending}",
        lambda store: wl1lab.export(store, f"out.{ending}"),
        plain and (lambda store: plain(wl1lab.open_store(store).drop_vars("message"))),
    )


# The command, or only its inputs; the same in Python; and the plain library call, if there is one.
COMMANDS = {
    "run a plane": ("run plane$.toml --store new.zarr", _run),
    "run a search": ("run search$.toml --store new.zarr", _run),
    "run, finished": ("run noisy$.toml --store noisy$.zarr", _run),
    "run, finished, your function": ("run own$.toml --store own$.zarr", _run),
    "summary": ("summary trials$.zarr", _on_data(analysis.recovery)),
    "summary of a zip": ("summary trials$.zip", _on_data(analysis.recovery)),
    "summary of NetCDF": ("summary trials$.nc", _on_data(analysis.recovery)),
    "summary --against": ("summary trials$.zarr --against omp", _on_data(analysis.shifts, "omp")),
    "summary --transitions": ("summary plane$.zarr --transitions", _on_data(analysis.transitions)),
    "summary --latex, errors": ("summary noisy$.zarr --latex", _on_data(analysis.errors)),
    "report": ("report trials$.zarr --out report.html", _report),
    "report, errors": ("report noisy$.zarr --out report.html", _report),
    "report, maps": ("report plane$.zarr --out report.html", _report),
    "plot_error": ("noisy$.zarr", _plot(analysis.plot_error, x="penalty")),
    "plot_transitions": ("plane$.zarr", _plot(analysis.plot_transitions)),
    "plot_fastest": ("plane$.zarr", _plot(analysis.plot_fastest)),
    "plot_trace": ("own$.zarr", _plot(analysis.plot_trace, "largest")),
    "predict": ("predict curve$.toml", lambda path: wl1lab.predict(path, seed=next(FRESH))),
    "verify": ("verify noisy$.zarr", lambda store: wl1lab.verify(store, progress=False)),
    "verify --against": (
        "verify trials$.zarr --against trials$.zip",
        lambda store, other: wl1lab.verify(store, against=other),
    ),
    "merge": (
        "merge trials$.zarr more$.zarr --out new.zarr",
        lambda *stores: wl1lab.merge(stores, "new.zarr"),
        _concatenated,
    ),
    "export .csv": _exported(
        "csv", lambda data: data.drop_indexes([*data.xindexes]).to_dataframe().to_csv("out.csv")
    ),
    "export .nc": _exported("nc", lambda data: data.to_netcdf("out.nc", engine="h5netcdf")),
    "export .mat": _exported(
        "mat",
        lambda data: scipy.io.savemat("out.mat", {k: data[k] for k in data}, do_compression=True),
    ),
    "export .zip": (*_exported("zip")[:2], lambda store: shutil.make_archive("out", "zip", store)),
    "solve .csv": (
        "solve A$.csv y$.npy",
        _solve(),
        _by_hand(lambda A: np.loadtxt(A, delimiter=",")),
    ),
    "solve .mat": ("solve A$.mat y$.npy", _solve(), _by_hand(lambda A: scipy.io.loadmat(A)["A"])),
    "solve .mtx": (
        "solve A$.mtx y$.npy",
        _solve(),
        _by_hand(lambda A: scipy.io.mmread(A).toarray()),
    ),
    "solve complex .csv": (
        "solve complexA$.csv complexy$.npy",
        _solve(),
        _by_hand(lambda A: np.loadtxt(A, complex, delimiter=",")),
    ),
    "solve --blocks": ("solve A$.npy y$.npy --blocks 2", _solve(blocks=2)),
}


def inputs_of(name, scale):
    return [
        _made(word.replace("$", str(scale))) for word in COMMANDS[name][0].split() if "$" in word
    ]


def commands():
    print(f"--help: {min(cost(*COMMAND, '--help').wall for _ in range(5)):.2f} s")
    print()
    row("Usual; 10x", "Command, s", "Python, s", "The plain library call, s", header=True)
    for name in _chosen(COMMANDS):
        command, *functions = COMMANDS[name]
        shell, times = [], [[], []]
        for scale in SCALES:
            inputs, words = inputs_of(name, scale), command.replace("$", str(scale)).split()
            if words != inputs:
                shell.append(_afresh(cost, *COMMAND, *words).wall)
            for function, spent in zip(functions, times, strict=False):
                for _ in range(2 if scale == 1 else 1):  # The first call imports.
                    latest = _afresh(seconds, function, *inputs)
                spent.append(latest)
        row(name, *("; ".join(f"{t:.2f}" for t in pair) for pair in (shell, *times)))


def _algorithm(name, scale):
    problem = {"kind": "spectrum"} if not METHODS[name].real else {"amplitudes": "gaussian"}
    n, k, m = (60, None, 30) if not METHODS[name].real else (200, 30, 90)
    noise = {"noise_std": 0.05} if name == "lasso" else {}
    name = {"name": name, "penalty": {"rule": "theory"}} if noise else name
    sizes = n * scale, k and k * scale, m * scale
    trials = [
        wl1lab.run_trial(name, *sizes, seed, **problem, **noise) for seed in range(1 + 30 // scale)
    ]
    return f"{1e3 * np.mean([trial.record['seconds'] for trial in trials[1:]]):.3g}"


def algorithms():
    row("Algorithm", "ms", "ms at 10x n, m and k", header=True)
    for name in _chosen(METHODS):
        row(name, *(_algorithm(name, scale) for scale in SCALES))
    print()
    if not _chosen(["predictions"]):
        return
    for n, k in ((2048, 19), (1000, 49), (10**6, 100)):
        data, m = (np.ones(n), range(k)), np.linspace(k, 4 * k * np.log(n), 20).round()
        times = (
            seconds(analysis.lasso_probability, *data, m, noise_std=0.5),
            seconds(analysis.basis_pursuit_probability, *data, m),
        )
        print(
            "20 points at n = {:,}, k = {}: Lasso {:.2f} s, basis pursuit {:.2f} s".format(
                n, k, *times
            )
        )
