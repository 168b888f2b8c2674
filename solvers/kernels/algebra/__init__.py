"""Linear algebra on lanes, which knows nothing of a program."""
