from . import analysis, cluster, solvers
from .pipeline.checking.verification import verify
from .pipeline.errors import StoreError, SweepError
from .pipeline.problems.bases import Basis
from .pipeline.running.runner import run
from .pipeline.sharing.exporting import export
from .pipeline.sharing.merging import merge
from .pipeline.store.reader import open_store
from .pipeline.sweeps.prediction import predict
from .pipeline.sweeps.sweep import Sweep, run_trial
from .pipeline.trials.trial import Trial

__all__ = [
    "Basis",
    "StoreError",
    "Sweep",
    "SweepError",
    "Trial",
    "analysis",
    "cluster",
    "export",
    "merge",
    "open_store",
    "predict",
    "run",
    "run_trial",
    "solvers",
    "verify",
]
__version__: str
