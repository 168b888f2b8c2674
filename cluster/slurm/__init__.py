"""Clusters of SLURM jobs: their scripts, the queue, the fleet, and what runs at either end."""
