"""The random problems: their cells, kinds, matrices and signals."""
