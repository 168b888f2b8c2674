"""What a cell and an algorithm mean: all of the analysis that a trial may use.

Stored results depend on this room. A change to its values needs a record in
pipeline/trials/revisions.py; a change elsewhere in the analysis cannot alter a trial.
"""

import lazy_loader

# The exports are listed in __init__.pyi, and imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
