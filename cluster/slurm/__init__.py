"""Clusters under SLURM: workers as jobs or as steps of one job, and what runs at either end."""
