# A type checker knows the checkout's folders as `pipeline`, `solvers` and so on. These stubs give
# them the names that they have once installed.
from . import analysis as analysis
from . import cluster as cluster
from . import solvers as solvers

__version__: str

MYPY = False
if not MYPY:  # It cannot follow the root's relative imports, and checks no code that uses them.
    from __init__ import *  # noqa: F403
