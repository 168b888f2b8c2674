from . import internal as internal
from .clusters import open_cluster as open_cluster
from .specs import Allocation as Allocation
from .specs import Cluster as Cluster
from .specs import ClusterError as ClusterError
from .specs import Local as Local
from .specs import Scheduler as Scheduler
from .specs import Slurm as Slurm
