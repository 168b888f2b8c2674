"""A store gives the same answers a block at a time, and only its finished part is read."""

import numpy as np
import pytest
import xarray as xr
from simulated import dataset, losing
from support import small

from wl1lab import analysis
from wl1lab.analysis.reading import blocks


@pytest.mark.parametrize("size", [1, 700, 1200])
@pytest.mark.parametrize("along", ["m", "known"])
def test_blocks_change_no_count_or_interval(size, along, monkeypatch):
    rng, x = np.random.default_rng(size), np.arange(40, 61, 4)
    draws = rng.random((1, 6, 400)) + 0.1 * rng.standard_normal((2, 6, 400))
    outcomes = (draws < np.linspace(0, 1, 6)[:, None]).astype(float)
    outcomes[..., 90:260], outcomes[0, 2, 300:], outcomes[:, 4, :30] = np.nan, np.nan, np.nan
    data = dataset(outcomes, x, along=along, seconds=draws)
    data = losing(data, (data.status == 1) & (rng.random(draws.shape) < 0.01))
    data.status.encoding["chunks"] = (2, 2, 25)

    def answers():
        return [
            analysis.recovery(data),
            analysis.transitions(data, along=along),
            analysis.shifts(data, "b", along=along),
            analysis.compare(data, "b"),
            analysis.compare(data, "b", "seconds"),
        ]

    whole = answers()
    monkeypatch.setattr(blocks, "BLOCK_TRIALS", size)
    for first, second in zip(whole, answers(), strict=True):
        xr.testing.assert_allclose(first, second, rtol=1e-9)
    assert np.array_equal(whole[0].successes, (data.recovered == 1).sum("seed"))
    seen = np.concatenate([part.seed for _, part in blocks.blocks(data)])
    assert not np.any((seen >= 100) & (seen < 250))


def test_blocks_change_no_fit(run, monkeypatch):
    data = run(small(40, "basis_pursuit"))
    data = losing(data, (data.seed % 17 == 0) & (data.status == 1))
    whole = analysis.goodness_of_fit(data)
    monkeypatch.setattr(blocks, "BLOCK_TRIALS", 10)
    data.status.encoding["chunks"] = (1, 1, 7)
    assert whole.allowance > 0
    assert vars(analysis.goodness_of_fit(data)) == pytest.approx(vars(whole))


def test_a_mistaken_name_is_refused_before_anything_has_run(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_TRIALS", 10)
    data = dataset(np.full((2, 3, 20), np.nan), [1, 2, 3])
    assert (analysis.recovery(data).not_run == 20).all()
    with pytest.raises(KeyError, match="no variable 'recoverd'"):
        analysis.recovery(data, "recoverd")
