"""Imported before the processes that draw are forked, so that they share what all of them need."""

import gc

import fontTools.subset  # noqa: F401
import matplotlib.backends.backend_pdf  # noqa: F401

from wl1lab.analysis import internal

from . import catalogue  # noqa: F401

_ = internal.STUDIES, internal.tabulated
gc.set_threshold(200_000)  # A figure is very many small objects, nearly all in use until its end.
