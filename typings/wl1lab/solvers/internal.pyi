from solvers.internal import *  # noqa: F403
