"""The active-set method, and the homotopy that follows it along a path."""
