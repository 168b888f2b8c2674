"""The driver's end: a scheduler, TLS keys in a private folder, and a fleet of worker jobs."""

import shutil
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from time import sleep
from typing import Any

from distributed.utils import get_ip_interface

from ..servers import own_scheduler, untyped
from ..specs import Cluster, ClusterError, Slurm
from . import queue
from .fleet import Fleet
from .scripts import driver_script, worker_script

USABLE_WALLTIME = 0.7  # No item may take more of it, so that a fresh job can always deliver one.


def _folder(spec: Slurm, name: str) -> Path:
    return Path(spec.shared_directory or "~/.cache/wl1lab").expanduser().absolute() / name


def job_script(spec: Slurm, name: str) -> str:
    """The script of a worker job, with a stand-in for the scheduler's address."""
    return worker_script(spec, name, "tls://SCHEDULER:PORT", _folder(spec, name))


def _host(spec: Slurm) -> str:
    try:
        if spec.interface:
            return str(get_ip_interface(spec.interface))
        return socket.gethostbyname(socket.gethostname())
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"workers could not reach the scheduler: {error}; set interface"
        ) from None


def _cancel_quietly(name: str) -> None:
    with suppress(ClusterError):  # A worker without a scheduler ends by itself.
        queue.cancel(name)


@contextmanager
def slurm_cluster(spec: Slurm, name: str, preload: tuple[str, ...]) -> Iterator[Cluster]:
    host, folder, security = _host(spec), _folder(spec, name), untyped.Security.temporary()
    queue.cancel(name)
    with ExitStack() as stack:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700, parents=True)
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        for file, text in (
            ("tls.crt", security.tls_worker_cert),
            ("tls.key", security.tls_worker_key),
        ):
            (folder / file).touch(mode=0o600)
            (folder / file).write_text(text)
        options: dict[str, Any] = {
            "port": 0,
            "host": host,
            "protocol": "tls://",
            "security": security,
        }
        client, link = stack.enter_context(own_scheduler(spec.dashboard, **options))
        port = client.scheduler.address.rpartition(":")[2]
        script = worker_script(spec, name, f"tls://{spec.host or host}:{port}", folder, preload)
        stack.callback(_cancel_quietly, name)
        fleet = Fleet(name, script, spec.jobs, folder)
        yield Cluster(client, fleet.tend, USABLE_WALLTIME * spec.walltime, link)


def detach(spec: Slurm, name: str, arguments: list[str], log: Path) -> str:
    """Submit the driver, Python with ``arguments``, as a job of its own. Return its number."""
    driver = f"{name}-driver"
    if running := queue.queued(driver):
        raise ClusterError(f"job {', '.join(running)} is driving this sweep already")
    queue.slurm("sbatch", "--test-only", script=job_script(spec, name))
    job = queue.submit(driver_script(spec, driver, arguments), log)
    sleep(1.5)  # Long enough for SLURM to give a reason, while the user is still here to read it.
    try:
        queue.refuse_hopeless([reason for _, reason in queue.queued(driver).values()])
    except ClusterError:
        _cancel_quietly(driver)
        raise
    return job
