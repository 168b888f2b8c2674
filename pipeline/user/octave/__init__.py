"""MATLAB functions, run by GNU Octave."""
