"""What the papers and the finite-n formulas predict."""
