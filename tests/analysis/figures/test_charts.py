"""What a referee sees: the right points, series that differ, and legends clear of the data."""

import io
import json
import re
import zlib

import matplotlib.pyplot as plt
import numpy as np
import pytest
from fontTools import subset
from fontTools.ttLib import TTFont
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from simulated import dataset, losing
from support import small

import wl1lab
from wl1lab import analysis
from wl1lab.analysis.figures.panels import MOST_ENTRIES, arranged, entry
from wl1lab.analysis.figures.series import series_along, swept_axis
from wl1lab.analysis.figures.style import new_figure

PENALTIES = [0.01, 0.03, 0.1, 0.3, 1.0]
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def noisy(client, tmp_path_factory):
    algorithms = [{"name": "lasso", "penalty": [*PENALTIES[::-1], "least_error"]}, "omp"]
    sweep = small(9, algorithms, m=24, snr_db=[10, 30], scaling="sqrt_m", amplitudes="gaussian")
    return wl1lab.run(
        sweep, tmp_path_factory.mktemp("noisy") / "store.zarr", client, progress=False
    )


def swept(entries, m=(10, 20, 30), seeds=8):
    """A store whose algorithms have these settings, by label."""
    shape = len(entries), len(m), seeds
    errors = np.random.default_rng(0).uniform(0.01, 1, shape)
    data = dataset(errors < 0.5, list(m), entries, relative_error=errors)
    algorithms = {k: {"name": k.partition("(")[0], "settings": v} for k, v in entries.items()}
    return data.assign_attrs(
        sweep=json.dumps(analysis.definition(data) | {"algorithms": algorithms})
    )


def family(first, second=1):
    return {f"f(a={a}, b={b})": {"a": a, "b": b} for a in range(first) for b in range(second)}


def unrelated(count):
    return {f"method {i}": {} for i in range(count)}


def drawn(ax):
    """The lines that carry a series' points."""
    lines = (container[0] for container in ax.containers)
    return [line for line in lines if np.isfinite(np.array(line.get_xdata(), float)).any()]


def texts(ax):
    legends = [*ax.figure.legends, *(each.get_legend() for each in ax.figure.axes)]
    return [text.get_text() for legend in filter(None, legends) for text in legend.get_texts()]


def test_error_against_penalty_is_the_median_beside_its_prediction(noisy):
    part = analysis.select(noisy, snr_db=30)
    ax = analysis.plot_error(part, x="penalty")
    labels = [f"lasso(penalty={penalty:g})" for penalty in PENALTIES]
    errors = 20 * np.log10(part.relative_error.squeeze("cell").astype(float))
    (line,) = drawn(ax)
    assert list(line.get_xdata()) == PENALTIES
    assert list(line.get_ydata()) == pytest.approx(np.median(errors.sel(algorithm=labels), axis=1))
    # Of nine values, the second and the eighth hold the median with probability 0.96.
    bars = np.array(ax.containers[0][2][0].get_segments())[..., 1]
    assert bars == pytest.approx(np.sort(errors.sel(algorithm=labels))[:, [1, 7]])
    heights = [list(line.get_ydata()) for line in ax.lines]
    predicted = analysis.predicted(part).error_db.sel(algorithm=labels).values.ravel()
    assert pytest.approx(predicted.tolist()) in heights
    assert pytest.approx([errors.sel(algorithm="omp").median().item()] * 2) in heights
    assert (ax.get_xscale(), ax.get_ylabel()) == ("log", "median error (dB)")
    means = drawn(analysis.plot_mean(part, "error_db", x="penalty"))[0].get_ydata()
    assert list(means) == pytest.approx(errors.sel(algorithm=labels).mean("seed").values)
    chances = drawn(analysis.plot_recovery(part, x="penalty", theory=False))[0].get_ydata()
    assert list(chances) == pytest.approx(part.recovered.sel(algorithm=labels).mean("seed")[:, 0])
    assert swept_axis(noisy) == "penalty"


@pytest.mark.parametrize("x", ["snr_db", "penalty"])
def test_no_name_hides_that_an_algorithm_knows_the_signal(noisy, x):
    (label,) = (str(name) for name in noisy.algorithm.values if "least" in name)
    part = analysis.select(noisy, algorithm=[label, "lasso(penalty=1)"])
    for names in (
        {label: "Best"},
        ["Best"] * (1 + (x == "penalty")) + ["One"] * (1 + (x == "penalty")),
    ):
        found = texts(analysis.plot_error(part, x=x, names=names, theory=False))
        assert all(("knowing x" in text) == ("Best" in text) for text in found)
        assert any("Best" in text for text in found)
    assert "Best, knowing x" in texts(analysis.plot_eta(part, names={label: "Best"}))[0]


@pytest.mark.parametrize("entries", [unrelated(30), family(12, 3)], ids=["words", "numbers"])
@pytest.mark.parametrize("layout", ["ours", "constrained", None])
def test_series_differ_and_legends_cover_no_data(entries, layout):
    given = None if layout == "ours" else plt.subplots(2, 1, figsize=(6, 9), layout=layout)[1][0]
    ax = analysis.plot_error(swept(entries), theory=False, ax=given)
    assert given is None or ax is given
    figure = ax.figure
    figure.draw_without_rendering()
    panels = [each for each in figure.axes if drawn(each)]
    assert sum(len(drawn(each)) for each in panels) == len(entries)
    assert (len(panels) > 1) == (given is None)
    for each in panels:
        looks = {(to_hex(line.get_color()), line.get_marker()) for line in drawn(each)}
        assert len(looks) == len(drawn(each))
    legends = list(filter(None, [*figure.legends, *(each.get_legend() for each in panels)]))
    assert legends or all(each.get_title() for each in panels)
    for box in (legend.get_window_extent() for legend in legends):
        assert not any(box.overlaps(each.get_window_extent()) for each in figure.axes)
        assert all(figure.bbox.padded(1).contains(*corner) for corner in box.corners())


def test_a_numeric_family_has_a_colour_scale_in_the_order_of_its_values():
    entries = {f"f(a={a:g})": {"a": a} for a in (3, 0, np.inf, 10, 0.5)}
    ax = analysis.plot_recovery(swept(entries), theory=False)
    _, bar = ax.figure.axes
    assert [text.get_text() for text in bar.get_yticklabels()] == ["0", "0.5", "3", "10", "∞"]
    bands = [to_hex(colour) for colour in bar.collections[-1].cmap.colors]
    assert [bands.index(to_hex(line.get_color())) for line in drawn(ax)] == [2, 0, 4, 3, 1]


@settings(max_examples=30)
@given(*(st.integers(1, most) for most in (9, 6, 12, 7)), st.sampled_from(["m", "a", "algorithm"]))
def test_panels_lose_no_point_and_confuse_no_series(first, second, others, cells, x):
    data = swept(family(first + 1, second) | unrelated(others - 1), range(10, 10 + cells), seeds=1)
    panels, scale = arranged(series_along(data, x, None)[0], split=True)
    points = {pair for p in panels for s in p.series for pair in zip(*s.at, strict=True)}
    assert len(points) == data.sizes["algorithm"] * cells
    for panel in panels:
        assert len({entry(s, scale) for s in panel.series}) <= MOST_ENTRIES
        assert len({(s.look, scale and scale.rank(s)) for s in panel.series}) == len(panel.series)
        assert len({s.text() for s in panel.series}) == len(panel.series)


@pytest.mark.parametrize(
    ("m", "scale"),
    [
        ([10, 20, 40, 80], "log"),
        ([1, 3, 10, 30, 100], "log"),
        ([10, 20, 30, 40, 50, 60, 70, 80, 90], "linear"),
        ([10, 20, 40], "linear"),
        ([0, 1, 10, 100], "symlog"),
    ],
)
def test_geometric_values_get_a_log_axis(m, scale):
    assert analysis.plot_error(swept(unrelated(1), m), theory=False).get_xscale() == scale


def test_words_and_infinity_have_places_on_an_axis():
    for key, values, ticks in (
        ("matrix", ["dct", "$mine$", "gaussian"], ["dct", r"\$mine\$", "gaussian"]),
        ("snr_db", [np.inf, 10.0, 20.0], ["10", "20", "∞"]),
    ):
        data = swept(unrelated(1), [9, 9, 9]).assign_coords({key: ("cell", values)})
        ax = analysis.plot_error(data, x=key, theory=False)
        assert [text.get_text() for text in ax.get_xticklabels()] == ticks
        assert len(drawn(ax)[0].get_xdata()) == 3
    with pytest.raises(KeyError, match="x='snr' is none of"):
        analysis.plot_error(data, x="snr")


def test_an_open_interval_is_not_drawn_as_a_narrow_one():
    data = swept(unrelated(1))
    ax = analysis.plot_error(losing(data, (data.m == 20) & (data.seed < 4)), theory=False)
    assert [arrow.xy for arrow in ax.texts] == [(20, 1)]
    assert "4 timeout" in " ".join(ax.get_xlabel().split())


def test_a_plane_of_ratios_has_each_cell_in_its_place(run):
    ratios = {"delta": [0.1, 0.4, 0.7, 1], "rho": [0.1, 0.4, 0.7, 1], "n": 20}
    data = run(wl1lab.Sweep(seeds=5, problem=ratios, algorithm=["basis_pursuit", "omp"]))
    one = data.sel(algorithm="basis_pursuit")
    medians = np.median(20 * np.log10(np.maximum(one.relative_error, 1e-6)), axis=1)
    for variable, values in ("recovered", one.recovered.mean("seed").values), ("error_db", medians):
        ax = analysis.plot_phase_diagram(data, variable, names=["BP", "OMP"])
        assert [each.get_title() for each in ax.figure.axes[:2]] == ["BP", "OMP"]
        tiles = ax.collections[0]
        centres = np.array([path.vertices[:4].mean(axis=0) for path in tiles.get_paths()])
        assert centres == pytest.approx(np.c_[data.delta, data.rho])
        exact = values < -119
        assert tiles.get_array()[~exact].tolist() == pytest.approx(values[~exact], abs=1e-4)
        assert (tiles.get_array()[exact] < tiles.norm.vmin).all()
    assert exact.any()
    with pytest.raises(analysis.AnalysisError, match="one value of algorithm"):
        analysis.plot_phase_diagram(data, ax=new_figure()[1][0, 0])


def test_a_generators_own_rho_is_no_side_of_the_plane(run):
    def spikes(rng, n, k, m, rho=0.5):
        A, x = rng.standard_normal((m, n)), rho * (rng.permutation(n) < k)
        return A, A @ x, x

    data = run(small(1, "omp", kind=spikes, k=[2, 4], m=[10, 20], rho=[0.1, 0.2]))
    ax = analysis.plot_phase_diagram(data)
    assert [each.get_title() for each in ax.figure.axes[:2]] == ["rho = 0.1", "rho = 0.2"]
    centres = {tuple(p.vertices[:4].mean(axis=0).round(6)) for p in ax.collections[0].get_paths()}
    assert centres == {(0.25, 0.2), (0.25, 0.4), (0.5, 0.1), (0.5, 0.2)}


def test_thresholds_take_names():
    assert texts(analysis.plot_thresholds([0, 0.5], names=["plain", "half"])) == ["plain", "half"]


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("a.pdf", {"a.pdf": b"%PDF"}),
        ("new/a.SVG", {"new/a.SVG": b"<?xm"}),
        ("tau-0.1", {"tau-0.1.png": b"\x89PNG", "tau-0.1.pdf": b"%PDF"}),
    ],
)
def test_a_figure_is_saved_as_named_and_left_as_it_was(tmp_path, name, written):
    figure, ((ax,),) = new_figure()
    engine = figure.get_layout_engine()
    assert analysis.save_figure(ax, tmp_path / name) == [tmp_path / file for file in written]
    files = (path for path in tmp_path.rglob("*") if path.is_file())
    assert {p.relative_to(tmp_path).as_posix(): p.read_bytes()[:4] for p in files} == written
    assert figure.get_layout_engine() is engine


def test_a_pdf_embeds_the_outlines_of_its_letters_and_no_typesetting_tables(tmp_path):
    figure, usual = Figure(), subset.Options
    figure.text(0, 0, "AVW")
    (path,) = analysis.save_figure(figure, tmp_path / "a.pdf")
    stream = re.search(rb"/Length1.*?stream\n(.*?)endstream", path.read_bytes(), re.DOTALL)[1]
    font = TTFont(io.BytesIO(zlib.decompress(stream)))
    assert all(font["glyf"][letter].numberOfContours for letter in "AVW")
    assert not {"GPOS", "GSUB"} & {*font.keys()}
    assert subset.Options is usual
