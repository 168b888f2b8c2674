"""Reading a sweep's Dataset: its cells, curves and variables."""
