"""A Monte-Carlo laboratory for sparse recovery by weighted l1 minimisation."""

import lazy_loader

# The exports are listed in __init__.pyi, and imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

__version__ = "0.4.0"
