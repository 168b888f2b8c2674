"""Sweep files, random problems, the trial, the store, the runner, studies and commands."""
