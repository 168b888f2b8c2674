"""A real, throw-away SLURM cluster of one node, bound to loopback. It needs root."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support import wait_for

SEARCH = f"{os.environ['PATH']}:/usr/sbin"
DAEMONS = {name: shutil.which(name, path=SEARCH) for name in ("munged", "slurmctld", "slurmd")}


def available():
    return os.geteuid() == 0 and all(DAEMONS.values()) and node_address().startswith("127.")


def node_address():
    """SLURM listens either everywhere or where the host's name points."""
    return socket.gethostbyname(socket.gethostname())


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout.strip()


def _configuration(folder):
    node, address = socket.gethostname().split(".")[0], node_address()
    with socket.create_server((address, 0)) as one, socket.create_server((address, 0)) as two:
        ports = one.getsockname()[1], two.getsockname()[1]
    settings = {
        "ClusterName": "test",
        "SlurmUser": "root",
        "SlurmctldHost": f"{node}({address})",
        "SlurmctldPort": ports[0],
        "SlurmdPort": ports[1],
        "CommunicationParameters": "NoInAddrAny,NoCtldInAddrAny",
        "AuthInfo": f"socket={folder}/munge,cred_expire=6",
        **{
            key: folder / key
            for key in ("StateSaveLocation", "SlurmdSpoolDir", "SlurmctldPidFile", "SlurmdPidFile")
        },
        "ProctrackType": "proctrack/pgid",
        "MailProg": "/bin/true",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_Core_Memory",
        "DefMemPerCPU": 1000,
        "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
        "SlurmdParameters": "config_overrides",
        "KillWait": 3,
        "NodeName": f"{node} NodeAddr={address} CPUs=6 RealMemory=12000",
        "PartitionName": f"main Nodes={node} Default=YES MaxTime=600",
    }
    return "".join(f"{key}={value}\n" for key, value in settings.items())


@contextmanager
def running():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        folder.chmod(0o711)
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(os.urandom(64))
        (folder / "slurm.conf").write_text(_configuration(folder))
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
        stack.callback(os.environ.pop, "SLURM_CONF")
        log = stack.enter_context((folder / "log").open("w"))

        def start(name, *arguments):
            process = subprocess.Popen([DAEMONS[name], *arguments], stdout=log, stderr=log)
            stack.callback(process.wait, 30)
            stack.callback(process.terminate)

        files = {"socket": "munge", "key-file": "key", "pid-file": "munge.pid", "seed-file": "seed"}
        start(
            "munged",
            "--foreground",
            *(f"--{option}={folder / name}" for option, name in files.items()),
        )
        wait_for((folder / "munge").exists, 20)
        start("slurmctld", "-D", "-c")
        start("slurmd", "-D")
        wait_for(lambda: slurm("sinfo", "-h", "-o", "%t") == "idle", 40)
        stack.callback(wait_for, lambda: not slurm("squeue", "-h"), 40)
        stack.callback(slurm, "scancel", "--partition=main")
        yield
