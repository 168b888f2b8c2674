"""What the pipeline needs of this package, and users do not. It may change in any version."""

import lazy_loader

# The names are listed in internal.pyi, and imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__package__, __file__)
