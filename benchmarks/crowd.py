"""One driver, and as many real Dask workers as memory allows, on trials that sleep.

The workers are those of a SLURM allocation, with TLS, on loopback. Only srun is a stand-in.
"""

import os
import threading
import time
from pathlib import Path

import psutil
from timing import row

import wl1lab
from wl1lab.cluster import Allocation, open_cluster
from wl1lab.cluster.limits import usable_cores, usable_memory
from wl1lab.pipeline import PRELOAD

SHARE = 0.7  # of the free memory
SECONDS = 20  # of sleep for each core
LOADING_SECONDS = 2  # of CPU time for each worker
STAND_INS = {
    "scontrol": 'seq "$3"',
    # The workers share this machine's cores, so they load their libraries one after another.
    "srun": 'sleep "$(awk "BEGIN { print (${1#*=} - 1) * $PACE }")"\n'
    'while [ "${1#--}" != "$1" ]; do shift; done; exec "$@"',
}
SLEEPER = "import time\n\ndef recover(A, y):\n    time.sleep({})\n    return 0 * A[0]\n"


def _memory():
    """The bytes that all the workers' processes take, counting shared pages once."""
    return sum(each.memory_full_info().pss for each in psutil.Process().children(recursive=True))


def _guard(done):
    """End this program, and so its workers, before the machine runs out of memory."""
    while psutil.virtual_memory().available > 0.05 * usable_memory():
        if done.wait(0.2):
            return
    print("Stopped: memory is running out.", flush=True)
    os._exit(1)


def _measure(workers, cores, nap, seconds):
    os.environ |= {
        "SLURM_JOB_NODELIST": str(workers),
        "SLURM_JOB_CPUS_PER_NODE": f"{cores}(x{workers})",
        "PACE": str(LOADING_SECONDS / usable_cores()),
    }
    name = f"nap_{workers}_{cores}"
    Path(f"{name}.py").write_text(SLEEPER.format(nap))
    seeds, problem = round(workers * cores * seconds / nap), {"n": 12, "k": 1, "m": 4}
    sweep = wl1lab.Sweep(seeds=seeds, problem=problem, algorithm=f"{name}.py:recover")
    with open_cluster(Allocation(interface="lo"), preload=PRELOAD) as cluster:
        while len(names := cluster.client.run_on_scheduler(_names)) < workers:
            cluster.tend(names)
            time.sleep(0.2)
        time.sleep(3)  # The last one's libraries load.
        wall, cpu = time.perf_counter(), time.process_time()
        data = wl1lab.run(sweep, f"{name}.zarr", cluster.client, progress=False)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        assert (data.status == wl1lab.analysis.TrialStatus.DONE).all()
        driver, memory = psutil.Process(), _memory()
        cells = (
            *(f"{value:,}" for value in (workers, workers * cores, nap, seeds)),
            f"{wall:.1f}",
            *(f"{share / wall:.0%}" for share in (seconds, cpu)),
            f"{driver.memory_info().rss / 1e6:.0f}",
            driver.num_fds(),
            f"{memory / 1e9:.1f}",
        )
    return cells, memory / workers


def _names(dask_scheduler):
    return [str(worker.name) for worker in dask_scheduler.workers.values()]


def crowd():
    """WL1LAB_CROWD limits the number of workers."""
    for name, text in STAND_INS.items():
        Path(name).write_text(f"#!/bin/sh\n{text}\n")
        Path(name).chmod(0o755)
    before = dict(os.environ)
    os.environ["PATH"] = f"{Path.cwd()}:{os.environ['PATH']}"
    threading.Thread(target=_guard, args=(done := threading.Event(),), daemon=True).start()
    room = SHARE * min(psutil.virtual_memory().available, usable_memory())
    names = "Workers", "Cores", "A trial, s", "Trials", "Wall, s", "Cores busy", "Driver's CPU"
    row(*names, "Driver, MB", "Its open files", "Workers, GB", header=True)
    for cores, nap in (1, 0.1), (4, 0.5):
        each = _measure(2, cores, nap, 2)[1]
        workers = min(int(room / each), int(os.getenv("WL1LAB_CROWD", 10**6)))
        row(*_measure(workers, cores, nap, SECONDS)[0])
    done.set()
    os.environ.clear()
    os.environ.update(before)
