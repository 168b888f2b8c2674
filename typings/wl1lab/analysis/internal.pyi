from analysis.internal import *  # noqa: F403
