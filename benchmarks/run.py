"""python benchmarks/run.py [PART ...] [--against CHECKOUT] [--only REGEX]

Print the figures of the docs. Keep the machine idle.
"""

import os
import sys
import tempfile
import warnings
from contextlib import chdir
from importlib import import_module

PARTS = {
    **dict.fromkeys(("solves", "programs", "large"), "solves"),
    **dict.fromkeys(("sweeps", "overhead", "against_cvxpy", "scale"), "sweeps"),
    **dict.fromkeys(("in_process", "own_function", "swept_values"), "trials"),
    **dict.fromkeys(("again", "short", "papers", "first"), "waiting"),
    "baselines": "baselines",
    "compiling": "compiling",
    "crowd": "crowd",
    **dict.fromkeys(("pursuits", "block_lassos", "transforms", "large_transforms"), "structured"),
    "priors": "priors",
    **dict.fromkeys(("keys", "commands", "algorithms"), "features"),
    "prediction": "accuracy",
    "growth": "growth",
    "matlab": "matlab",
    "sharing": "sharing",
    **dict.fromkeys(("coverage", "adaptive", "alarms", "ep", "back_ends"), "calibration"),
}

if __name__ == "__main__":
    if "--against" in sys.argv[:-1]:  # another checkout, for the parts of waiting.py
        other = sys.argv.pop(sys.argv.index("--against") + 1)
        sys.argv.remove("--against")
        os.environ["WL1LAB_AGAINST"] = os.path.realpath(other)
    if "--only" in sys.argv[:-1]:  # some rows of the parts of features.py
        os.environ["WL1LAB_ONLY"] = sys.argv.pop(sys.argv.index("--only") + 1)
        sys.argv.remove("--only")
    if set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"the parts are {', '.join(PARTS)}")
    os.environ |= {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
    warnings.simplefilter("ignore")  # Peers complain at the loose tolerances that are tried first.
    for part in sys.argv[1:] or PARTS:
        print(f"\n## {part}\n", flush=True)
        function = getattr(import_module(PARTS[part]), part)
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            function()
