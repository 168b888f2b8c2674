from . import analysis, cluster, solvers
from .pipeline.errors import StoreError, SweepError
from .pipeline.prediction import predict
from .pipeline.reader import open_store
from .pipeline.runner import run
from .pipeline.sweep import Sweep, run_trial
from .pipeline.trial import Trial
from .pipeline.verification import verify

__all__ = [
    "StoreError",
    "Sweep",
    "SweepError",
    "Trial",
    "analysis",
    "cluster",
    "open_store",
    "predict",
    "run",
    "run_trial",
    "solvers",
    "verify",
]
__version__: str
