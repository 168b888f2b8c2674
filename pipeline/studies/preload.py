"""Imported before the processes that draw are forked, so that they share what all of them need."""

import gc
import sys
from importlib import import_module

# xarray loads Dask wherever it finds it, and drawing has no use for it.
sys.modules.setdefault("dask", None)  # type: ignore[arg-type]
for name in (
    "wl1lab.pipeline.studies.catalogue",
    "wl1lab.analysis.studies",
    "wl1lab.analysis.reports.sections",
    "scipy.optimize",
    "matplotlib.backends.backend_pdf",
):
    import_module(name)
gc.set_threshold(200_000)  # A figure is very many small objects, nearly all in use until its end.
