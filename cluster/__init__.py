"""Where trials run: on this machine, on SLURM, or on a Dask scheduler that is already running."""

import lazy_loader

# The exports are listed in __init__.pyi, and imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
