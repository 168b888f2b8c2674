"""The program that a worker's job runs: one Dask worker that needs TLS keys and serves no pages."""

import argparse
import asyncio
import logging
import os
import signal
import sys
from pathlib import Path
from typing import Any

from dask.utils import parse_bytes
from distributed.comm.addressing import get_address_host
from distributed.utils import get_ip

from ..assignment import EXTENSION
from ..isolation import Pool
from ..output import catch_up
from ..servers import PrivateWorker, untyped
from ..versions import require_build

OWN_MEMORY = 200e6  # what this process takes of the job's memory, with a margin


async def _serve(options: argparse.Namespace, pool: Pool) -> None:
    certificate, key = (str(Path(options.keys, name)) for name in ("tls.crt", "tls.key"))
    if not os.access(key, os.R_OK):
        sys.exit(f"cannot read {key}; set shared_directory to a folder that the nodes can see")
    worker: Any = PrivateWorker(
        options.scheduler,
        name=os.environ["SLURM_JOB_ID"],
        nthreads=int(options.nthreads),
        death_timeout=float(options.death_timeout),
        interface=options.interface,
        host=None if options.interface else get_ip(get_address_host(options.scheduler)),
        security=untyped.Security(
            require_encryption=True,
            tls_ca_file=certificate,
            tls_worker_cert=certificate,
            tls_worker_key=key,
        ),
    )
    worker.extensions[EXTENSION] = pool
    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    try:
        await worker
    except (OSError, RuntimeError):
        sys.exit(
            f"the worker cannot reach the scheduler at {options.scheduler}; set interface to a "
            "network that the driver and the nodes share"
        )
    endings = map(asyncio.ensure_future, (worker.finished(), stopping.wait()))
    await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
    await worker.close(timeout=2, executor_wait=False)
    catch_up()
    os._exit(0)  # The threads that watch the children would never be joined; the children follow.


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("scheduler")
    for name in ("name", "nthreads", "memory-limit", "death-timeout", "interface", "keys", "build"):
        parser.add_argument(f"--{name}")
    parser.add_argument("--preload", default="")
    options, _ = parser.parse_known_args()
    try:
        require_build(options.build)
    except RuntimeError as error:
        sys.exit(str(error))
    logging.getLogger("distributed").setLevel(logging.ERROR)
    threads = int(options.nthreads)
    memory = parse_bytes(options.memory_limit) - OWN_MEMORY
    asyncio.run(_serve(options, Pool(threads, memory, tuple(options.preload.split()))))


if __name__ == "__main__":
    main()
