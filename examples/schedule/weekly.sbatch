#!/usr/bin/env bash
# Submit once, from a folder that holds .venv, sweep.toml and this file: sbatch weekly.sbatch
# Where compute nodes may not submit, run wl1lab rerun from scrontab or cron instead.
# To stop: scancel --name=wl1lab-weekly
#SBATCH --job-name=wl1lab-weekly
#SBATCH --dependency=singleton
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=01:00:00
#SBATCH --output=weekly-%j.log

# Next week's job goes in first, so that a failure now does not end the series.
if [[ -z $(squeue --me --all --noheader --name=wl1lab-weekly --states=PENDING) ]]; then
    sbatch --begin=now+7days weekly.sbatch
fi
exec .venv/bin/wl1lab rerun sweep.toml --out runs --workers "$SLURM_CPUS_PER_TASK"
