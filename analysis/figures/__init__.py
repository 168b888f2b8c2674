"""Plots. Each accepts ``ax``, returns it, and neither shows nor saves."""
