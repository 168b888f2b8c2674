"""Sweep files, random problems, the trial, the store, the runner, studies and commands."""

PRELOAD = ("wl1lab.pipeline.preload",)  # what a worker imports before its first task
