"""The built-in sweeps, which `internal.STUDIES` draws and judges."""
