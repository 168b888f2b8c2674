#!/usr/bin/env bash
# One job that is a whole sweep. Submit it from a folder that holds .venv and sweep.toml:
#     sbatch allocation.sbatch
# If its time runs out, submit it again, and the sweep resumes.
#SBATCH --nodes=3
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=2
#SBATCH --mem-per-cpu=2G
#SBATCH --time=01:00:00
#SBATCH --no-kill
#SBATCH --output=sweep-%j.log

exec .venv/bin/wl1lab run sweep.toml --store sweep.zarr
