from . import analysis as analysis
from . import cluster as cluster
from . import solvers as solvers

__version__: str
