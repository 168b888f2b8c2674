import numpy as np

from wl1lab import Sweep, analysis
from wl1lab.pipeline.studies.catalogue import SWEEPS
from wl1lab.pipeline.validation import load

# Mean dB over 400 trials by SPAMS, with standard errors of at most 0.16. By the number of true
# indices in the known set, then m = 120 and 160, then the weights 0.1, 0.5 and 1.
INDEPENDENT = [
    [[-7.95, -11.38, -9.47], [-17.18, -19.05, -17.89]],
    [[-14.07, -14.84, -9.79], [-20.82, -20.94, -17.91]],
    [[-19.73, -18.19, -9.75], [-23.50, -22.68, -17.66]],
]


def test_the_support_study_agrees_with_an_independent_implementation(run):
    study = load(SWEEPS / "support-accuracy.toml")
    algorithm = study["algorithm"][0] | {"known_weight": [0.1, 0.5, 1]}
    data = run(Sweep(seeds=100, problem=study["problem"][0], algorithm=algorithm))
    errors = analysis.cube(data, "known", "m")["relative_error"]
    decibels = 20 * np.log10(errors.transpose("known", "m", "algorithm", "seed").values)
    spread = np.hypot(decibels.std(axis=-1) / 10, 0.16)
    assert np.abs((decibels.mean(axis=-1) - INDEPENDENT) / spread).max() < 3
