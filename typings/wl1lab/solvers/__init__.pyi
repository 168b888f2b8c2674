from solvers import *  # noqa: F403
