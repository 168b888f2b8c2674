from analysis.meaning import *  # noqa: F403
