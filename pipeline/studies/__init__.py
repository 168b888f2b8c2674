"""The built-in sweeps, which `analysis.STUDIES` draws and judges."""
