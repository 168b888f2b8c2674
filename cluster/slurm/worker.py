"""The program of a job or a step: one Dask worker that needs TLS keys and serves no pages."""

import argparse
import asyncio
import io
import json
import logging
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any

from dask.utils import parse_bytes
from distributed.comm.addressing import get_address_host
from distributed.utils import get_ip

from ..assignment import EXTENSION
from ..isolation import Pool
from ..limits import WORKER_MEMORY, trial_memory, usable_memory
from ..output import catch_up
from ..servers import PrivateWorker, untyped
from ..versions import require_build
from .steps import requeue_if_lost

CONNECT_SECONDS = 15  # how long it tries to reach the scheduler


def _await_dismissal(watches: bool) -> None:
    """The driver writes to dismiss us. If the input just ends, the driver has died."""
    if os.read(0, 1) or not watches:
        os.kill(os.getpid(), signal.SIGTERM)


async def _watch_job(node: str, stopping: asyncio.Event) -> None:
    """With the driver gone, its job soon ends too; unless its node failed, under --no-kill."""
    pause = 5
    while not stopping.is_set():
        try:
            await asyncio.wait_for(stopping.wait(), pause)
        except TimeoutError:
            requeue_if_lost(node)
            pause = min(2 * pause, 60)


def _keys(options: argparse.Namespace) -> tuple[str, str]:
    """The certificate and its key: files for a job, and for a step the text of its input."""
    if options.step:
        if not (line := io.FileIO(0, closefd=False).readline()):
            sys.exit("the driver sent no keys")
        certificate, key = json.loads(line)
        threading.Thread(target=_await_dismissal, args=(bool(options.watch),), daemon=True).start()
        return certificate, key
    certificate, key = (str(Path(options.keys, name)) for name in ("tls.crt", "tls.key"))
    if not os.access(key, os.R_OK):
        sys.exit(f"cannot read {key}; set shared_directory to a folder that the nodes can see")
    return certificate, key


async def _serve(options: argparse.Namespace, pool: Pool, certificate: str, key: str) -> None:
    worker: Any = PrivateWorker(
        options.scheduler,
        name=options.step or os.environ["SLURM_JOB_ID"],
        nthreads=int(options.nthreads),
        death_timeout=CONNECT_SECONDS,
        port=options.ports,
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
    try:
        await worker
    except (OSError, RuntimeError) as error:
        if isinstance(error.__cause__, ValueError):  # Such as that none of its ports is free.
            sys.exit(f"the worker cannot start: {error.__cause__}")
        sys.exit(
            f"the worker cannot reach the scheduler at {options.scheduler}; set interface to a "
            "network that the driver and the nodes share"
        )
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    endings = map(asyncio.ensure_future, (worker.finished(), stopping.wait()))
    await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
    await worker.close(timeout=2, executor_wait=False)
    if options.watch:
        await _watch_job(options.watch, stopping)
    catch_up()
    os._exit(0)  # The threads that watch the children would never be joined; the children follow.


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("scheduler")
    sizes, network = ("nthreads", "memory-limit"), ("interface", "ports", "keys")
    for name in ("name", "step", "watch", "build", *sizes, *network):
        parser.add_argument(f"--{name}")
    parser.add_argument("--preload", default="")
    options, _ = parser.parse_known_args()
    try:
        require_build(options.build)
    except RuntimeError as error:
        sys.exit(str(error))
    logging.getLogger("distributed").setLevel(logging.ERROR)
    keys, threads = _keys(options), int(options.nthreads)
    memory = (parse_bytes(options.memory_limit) or usable_memory()) - WORKER_MEMORY
    pool = Pool(threads, trial_memory(memory, threads), tuple(options.preload.split()))
    asyncio.run(_serve(options, pool, *keys))


if __name__ == "__main__":
    main()
